#include "data/labels.h"

#include "data/classes.h"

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

}  // namespace convlet
