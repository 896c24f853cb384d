#include "app/analysis/subgroups.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>

#include "app/analysis/bootstrap.h"
#include "app/datasets/load/groups.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

Subgroups::Subgroups(const std::string& column, const Selection& samples, const Answers& answers,
                     const Sampler& sampler) {
  if (column.empty()) return;
  constexpr std::size_t most_values = 200;
  const Labels& cells = samples.from->details.subgroups;
  if (cells.names.empty())
    fail(ErrorKind::option, "the column '{}' is empty in this split; set {} to another",
         printable(column), option("by"));

  // Spellings such as "F" and "f" are one value. Numbers sort by size, and a missing value last.
  std::map<std::tuple<bool, double, std::string>, std::vector<int>> positions;
  for (int i = 0; i < samples.size() && positions.size() <= most_values; ++i) {
    const std::string key = lower_case(key_of_group(cells.name_of(samples.indices[i])));
    const double number = parse_number<double>(key).value_or(0);
    positions[{key.empty(), std::isnan(number) ? 0 : number, key}].push_back(i);
  }
  if (positions.size() > most_values)
    fail(
        ErrorKind::option,
        "the column '{}' has more than {} values; set {} to one with fewer, such as ranges of them",
        printable(column), most_values, option("by"));

  part_of_.resize(samples.size());
  parts_.reserve(positions.size());  // an assessor refers to its part's answers
  for (const auto& [key, own] : positions) {
    Part& part = parts_.emplace_back(
        Part{std::get<bool>(key) ? "(missing)" : cells.name_of(samples.indices[own[0]]),
             samples.with({}), answers.at(own, samples.size())});
    for (const int position : own) {
      part_of_[position] = static_cast<int>(parts_.size()) - 1;
      part.samples.indices.push_back(samples.indices[position]);
    }
    part.assessor =
        sampler.make_assessor(part.answers, sampler.calibration_for(sampler.mc_samples()));
  }
}

void Subgroups::add(const Prediction& prediction) {
  if (!parts_.empty()) parts_[part_of_[added_++]].assessor->add(Prediction(prediction));
}

std::vector<Subgroup> Subgroups::finish(const PredictOptions& options) {
  std::vector<Subgroup> found;
  for (Part& part : parts_) {
    stop_if_asked(options.device.processes == nullptr ? options.should_stop : nullptr);
    part.assessor->finish();
    const std::array<const Assessor*, 1> method{part.assessor.get()};
    found.push_back({part.value, part.samples.indices.size(),
                     Bootstrap(method, part.samples, options.seed, options.device.threads)
                         .metrics_of(*part.assessor)});
    part.assessor.reset();
  }
  return found;
}

}  // namespace convlet
