#include "app/samples/labels.h"

#include "app/samples/classes.h"

namespace convlet {

void Labels::add(std::string_view name) {
  if (name.empty()) return of_image.push_back(none);
  auto found = index_of_.find(name);
  if (found == index_of_.end()) {
    const auto [normal, is_new] = index_of_.emplace(composed(std::string(name)), names.size());
    if (is_new) names.push_back(normal->first);
    found = index_of_.emplace(name, normal->second).first;
  }
  of_image.push_back(found->second);
}

void Labels::add_numbers(std::span<const double> row) {
  width = row.size();
  numbers.insert(numbers.end(), row.begin(), row.end());
}

void Labels::add_from(const Labels& other, std::size_t image) {
  if (other.width > 0) add_numbers(other.numbers_of(image));
  if (other.width == 0 || !other.of_image.empty()) add(other.name_of(image));
}

}  // namespace convlet
