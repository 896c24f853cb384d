#include "app/inference/gather.h"
#include "app/tasks/inference.h"

#include <algorithm>
#include <utility>

namespace convlet {

namespace {

/// Passes each number of a prediction to `visit`, which may change it.
void for_each_number(Prediction& one, const auto& visit) {
  const auto visit_all = [&](auto&... numbers) { (visit(numbers), ...); };
  visit_all(one.class_index, one.confidence, one.standard_deviation, one.entropy,
            one.mutual_information, one.variation_ratio, one.distance);
  std::ranges::for_each(one.probabilities, visit);
  std::ranges::for_each(one.features, visit);
  for (auto& [deviation, entropy, information] : one.label_uncertainties)
    visit_all(deviation, entropy, information);
  for (auto& [mean, deviation, epistemic, aleatoric, lower, upper] : one.estimates)
    visit_all(mean, deviation, epistemic, aleatoric, lower, upper);
  const std::vector<int> labels = std::exchange(one.labels, {});
  for (int c = 0; c < std::ssize(one.label_uncertainties); ++c) {
    int applies = std::ranges::binary_search(labels, c) ? 1 : 0;
    visit(applies);
    if (applies > 0) one.labels.push_back(c);
  }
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
  const int classes = model.architecture.outputs;
  // The other ranks' places get a prediction with lists of the right lengths, and all zeros.
  Prediction blank =
      model.task().inference.of_one_pass(model.targets.names.size(), std::vector(classes, 1.0F));
  blank.features.resize(features);
  for_each_number(blank, [](auto& number) { number = 0; });
  all.insert(all.begin(), mine.first, blank);
  all.resize(whole, blank);

  std::vector<double> table;
  for (Prediction& prediction : all)
    for_each_number(prediction, [&](auto number) { table.push_back(number); });
  processes.sum(table);
  auto cell = table.begin();
  for (Prediction& prediction : all)
    for_each_number(prediction,
                    [&]<class Number>(Number& number) { number = static_cast<Number>(*cell++); });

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
