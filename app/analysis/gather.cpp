#include "app/analysis/gather.h"
#include "app/analysis/target_statistics.h"

#include <algorithm>
#include <array>

namespace convlet {

namespace {

/// Gives a prediction's lists their sizes, and then passes each of its numbers to `visit`.
void for_each_number(Prediction& one, const ModelState& model, int features, const auto& visit) {
  const std::size_t names = model.classes.names.size();
  one.probabilities.resize(model.kind() == ObjectiveKind::regression ? 0 : names);
  one.estimates.resize(model.kind() == ObjectiveKind::regression ? names : 0);
  one.label_doubts.resize(model.kind() == ObjectiveKind::multi_label ? names : 0);
  one.features.resize(features);
  const auto visit_all = [&](auto&... numbers) { (visit(numbers), ...); };
  visit_all(one.class_index, one.confidence, one.standard_deviation, one.entropy,
            one.mutual_information, one.variation_ratio, one.distance);
  std::ranges::for_each(one.probabilities, visit);
  std::ranges::for_each(one.features, visit);
  for (auto& [deviation, entropy, information] : one.label_doubts)
    visit_all(deviation, entropy, information);
  for (auto& [mean, deviation, epistemic, aleatoric, lower, upper] : one.estimates)
    visit_all(mean, deviation, epistemic, aleatoric, lower, upper);
  double is_known = one.log_likelihood ? 1 : 0, log_likelihood = one.log_likelihood.value_or(0);
  visit_all(is_known, log_likelihood);
  if (is_known > 0) one.log_likelihood = log_likelihood;
}

}  // namespace

// Each rank fills in its own rows and leaves the rest zero, so the sum is exact.
void gather(ProcessGroup& processes, int whole, const ModelState& model, int features,
            PredictResult& result) {
  const Share mine(&processes, whole);
  std::vector<Prediction>& all = result.predictions;
  all.insert(all.begin(), mine.first, Prediction{});
  all.resize(whole);

  std::vector<double> table;
  for (Prediction& prediction : all)
    for_each_number(prediction, model, features, [&](auto number) { table.push_back(number); });
  processes.sum(table);
  auto cell = table.begin();
  for (Prediction& prediction : all) {
    for_each_number(prediction, model, features,
                    [&]<class Number>(Number& number) { number = static_cast<Number>(*cell++); });
    if (model.kind() == ObjectiveKind::multi_label) apply_thresholds({}, prediction);
  }

  const int classes = model.architecture.outputs;
  if (result.samples.shape().size() < 3) return;

  const std::int64_t passes = result.samples.shape()[0];
  Tensor samples({passes, whole, classes}, std::vector<float>(passes * whole * classes));
  const std::size_t size = static_cast<std::size_t>(mine.count) * classes;
  for (std::int64_t pass = 0; pass < passes; ++pass)
    std::ranges::copy(result.samples.values().subspan(pass * size, size),
                      samples.values().begin() + (pass * whole + mine.first) * classes);
  processes.sum(samples.values());
  result.samples = std::move(samples);
}

}  // namespace convlet
