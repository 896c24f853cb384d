#include "app/tasks/target_columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

std::vector<int> class_indices(const TargetNames& classes, const Dataset::Impl& data) {
  if (data.target_width() > 0)
    fail("{} has numbers for targets, and the model predicts classes; give it labels", data.name);
  if (data.targets.names.empty()) fail("{} has no labels, so it can only be predicted", data.name);
  return classes.match(data.targets.names, data.name, "the model");
}

TargetColumns::TargetColumns(const ModelState& model, const Dataset::Impl& data) {
  const ObjectiveKind objective = model.kind();
  const std::vector<std::string>& names = model.targets.names;
  const std::vector<std::string>& found = data.targets.names;
  if (found.empty()) fail("{} has no labels, so it can only be predicted", data.name);
  if (data.objective != objective)
    fail("{} was read for {}, and the model is for {}; open it with {}", data.name,
         to_string(data.objective), to_string(objective),
         option("objective", to_string(objective)));

  std::map<std::string, int> place_of;
  for (const std::string& name : found)
    place_of.emplace(without_case(name), static_cast<int>(&name - found.data()));
  for (const std::string& name : names) {
    const auto known = place_of.find(without_case(name));
    places_.push_back(known == place_of.end() ? absent : known->second);
  }
  const std::size_t missing = std::ranges::count(places_, absent);
  if (found == names || (missing == names.size() && found.size() == names.size()))
    std::iota(places_.begin(), places_.end(), 0);
  else if (missing == names.size() || (missing > 0 && !target_format(objective).names_are_classes))
    fail("{} has the targets {}, but the model predicts {}; choose those with {}", data.name,
         printable(fmt::format("{}", fmt::join(found, ", "))),
         printable(fmt::format("{}", fmt::join(names, ", "))), option("target"));
}

std::vector<float> TargetColumns::rows(const Selection& samples, int first, int count) const {
  std::vector<float> values;
  values.reserve(count * places_.size());
  for (int i = first; i < first + count; ++i)
    for (const std::span row = samples.values(i); const int place : places_)
      values.push_back(place == absent ? 0 : row[place]);
  return values;
}

}  // namespace convlet
