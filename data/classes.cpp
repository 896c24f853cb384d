#include "data/classes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

bool all_numbers(const std::vector<std::string>& names) {
  return std::ranges::all_of(names, [](const std::string& name) {
    return std::isfinite(parse_number<double>(name).value_or(NAN));
  });
}

/// Whether the labels `found` are numbers that stand for `names`, and not some of those names.
bool stand_for(const std::vector<std::string>& found, const std::vector<std::string>& names) {
  return all_numbers(found) && !all_numbers(names) &&
         std::ranges::find_first_of(found, names) == found.end();
}

}  // namespace

std::string without_case(const std::string& name) {
  return name.size() > 1 ? lower_case(name) : name;
}

Classes Classes::sorted(std::vector<std::string> found) {
  std::ranges::sort(found);
  if (all_numbers(found))
    std::ranges::stable_sort(found, {},
                             [](const std::string& name) { return *parse_number<double>(name); });
  return {std::move(found)};
}

Classes Classes::named(std::vector<std::string> names, const std::vector<std::string>& found) {
  check_class_names(names);
  const bool renames = stand_for(found, names) && found.size() == names.size();
  return {std::move(names), renames ? found : std::vector<std::string>(), true};
}

Classes Classes::in_places_of(const Classes& earlier) const {
  if (ordered_by_user || names.size() != earlier.names.size()) return *this;
  if (std::ranges::is_permutation(names, earlier.numbers)) return earlier;
  const auto among = [](const std::vector<std::string>& list, const std::string& name) {
    return std::ranges::count(list, name) > 0;
  };
  Classes result{earlier.names};
  auto spare = names.begin();
  for (std::string& name : result.names) {
    if (among(names, name)) continue;
    while (among(earlier.names, *spare)) ++spare;
    name = *spare++;
  }
  return result;
}

std::vector<int> Classes::match(const std::vector<std::string>& found, const std::string& source,
                                std::string_view owner) const {
  const bool by_number = stand_for(found, names);
  std::map<std::string, int> exact;
  std::map<std::string, int> loose;
  for (int i = 0; i < std::ssize(names); ++i) {
    const std::string key = !by_number        ? names[i]
                            : numbers.empty() ? std::to_string(i)
                                              : numbers[i];
    exact[key] = i;
    loose.try_emplace(without_case(key), i);
  }
  std::vector<int> indices;
  for (const std::string& name : found) {
    if (!exact.contains(name) && !loose.contains(without_case(name)))
      fail("{} has the class '{}', which is not among the {} of {} ({}); rename or remove it",
           source, printable(name), names.size(), owner,
           printable(fmt::format("{}", fmt::join(names, ", "))));
    indices.push_back(exact.contains(name) ? exact[name] : loose[without_case(name)]);
  }
  return indices;
}

bool is_utf8(const std::string& text) try {
  return std::filesystem::path(text).u32string(), true;
} catch (const std::filesystem::filesystem_error&) {
  return false;
}

void check_class_names(const std::vector<std::string>& names) {
  if (names.size() < 2)
    fail("there is only {} class; a model needs at least two to choose from", names.size());
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (name.empty()) fail("a class has an empty name; give each class a name");
    if (!is_utf8(name)) fail("the class name '{}' is not UTF-8; type it in UTF-8", printable(name));
    if (!seen.insert(name).second)
      fail("the class name '{}' is given twice; give each class its own", printable(name));
  }
}

}  // namespace convlet
