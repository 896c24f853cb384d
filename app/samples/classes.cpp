#include "app/samples/classes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>

#include "app/formats/utf8.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

const std::vector<std::string> no_names;

bool all_numbers(const std::vector<std::string>& names) {
  return std::ranges::all_of(names, [](const std::string& name) {
    return std::isfinite(parse_number<double>(name).value_or(NAN));
  });
}

/// True if the labels `found` are numeric codes for `names`, rather than names themselves.
bool stand_for(const std::vector<std::string>& found, const std::vector<std::string>& names) {
  return all_numbers(found) && !all_numbers(names) &&
         std::ranges::find_first_of(found, names) == found.end();
}

/// Null if the text is not UTF-8.
std::optional<std::string> normal_form(const std::string& text, utf8proc_custom_func change) {
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map_custom(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                          &bytes, UTF8PROC_COMPOSE, change, nullptr);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (size < 0) return std::nullopt;
  return std::string(bytes, bytes + size);
}

/// Also equal for 7 and 007, or 1 and True, as two files may spell one class.
std::string loosely(const std::string& name) {
  if (const std::string word = lower_case(name); word == "true" || word == "false")
    return word == "true" ? "1" : "0";
  const std::optional<std::int64_t> number = parse_number<std::int64_t>(name);
  return number ? std::to_string(*number) : without_case(name);
}

}  // namespace

std::string composed(const std::string& text) { return normal_form(text, nullptr).value_or(text); }

std::string without_case(const std::string& name) {
  std::string normal = composed(name);
  const auto starts_a_letter = [](unsigned char byte) { return (byte & 0xC0) != 0x80; };
  if (std::ranges::count_if(normal, starts_a_letter) < 2) return normal;
  return normal_form(normal, [](utf8proc_int32_t letter,
                                void* /*data*/) { return utf8proc_tolower(letter); })
      .value_or(normal);
}

const std::vector<std::string>& TargetNames::class_names(ObjectiveKind kind) const {
  return target_format(kind).names_are_classes ? names : no_names;
}

const std::vector<std::string>& TargetNames::column_names(ObjectiveKind kind) const {
  return target_format(kind).is_class_index ? no_names : names;
}

TargetNames TargetNames::sorted(std::vector<std::string> found) {
  std::ranges::sort(found);
  if (all_numbers(found))
    std::ranges::stable_sort(found, {},
                             [](const std::string& name) { return *parse_number<double>(name); });
  return {std::move(found)};
}

TargetNames TargetNames::named(std::vector<std::string> names,
                               const std::vector<std::string>& found) {
  check_class_names(names);
  const bool renames = stand_for(found, names) && found.size() == names.size();
  return {std::move(names), renames ? found : std::vector<std::string>(), true};
}

TargetNames TargetNames::in_places_of(const TargetNames& earlier) const {
  if (ordered_by_user || names.size() != earlier.names.size()) return *this;
  const auto set_of = [](const std::vector<std::string>& list) {
    std::set<std::string> set;
    for (const std::string& name : list) set.insert(composed(name));
    return set;
  };
  const std::set<std::string> these = set_of(names);
  if (these == set_of(earlier.numbers)) return earlier;
  const std::set<std::string> those = set_of(earlier.names);
  TargetNames result{earlier.names};
  auto spare = names.begin();
  for (std::string& name : result.names) {
    if (these.contains(composed(name))) continue;
    while (spare != names.end() && those.contains(composed(*spare))) ++spare;
    if (spare != names.end()) name = *spare++;
  }
  return result;
}

std::vector<int> TargetNames::match(const std::vector<std::string>& found,
                                    const std::string& source, std::string_view owner) const {
  const bool by_number = stand_for(found, names);
  std::map<std::string, int> exact;
  std::map<std::string, int> loose;
  for (int i = 0; i < std::ssize(names); ++i) {
    const std::string key = !by_number        ? names[i]
                            : numbers.empty() ? std::to_string(i)
                                              : numbers[i];
    exact[composed(key)] = i;
    loose.try_emplace(loosely(key), i);
  }
  std::vector<int> indices;
  for (const std::string& name : found) {
    const std::string normal = composed(name);
    if (!exact.contains(normal) && !loose.contains(loosely(name)))
      fail("{} has the class '{}', which is not among the {} of {} ({}); rename or remove it",
           source, printable(name), names.size(), owner,
           printable(fmt::format("{}", fmt::join(names, ", "))));
    indices.push_back(exact.contains(normal) ? exact[normal] : loose[loosely(name)]);
  }
  return indices;
}

std::vector<std::string> numbered_targets(std::size_t count) {
  std::vector<std::string> names(count, "y");
  for (std::size_t i = 0; i < count && count > 1; ++i) names[i] = std::to_string(i);
  return names;
}

void check_class_names(const std::vector<std::string>& names, std::size_t fewest) {
  if (names.size() < fewest)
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
