#include "model/inference/gather.h"

#include <algorithm>
#include <array>

namespace convlet {

// Each rank fills in its own rows and leaves the rest zero, so the sum is exact.
void gather(Team& team, int whole, int classes, int features, PredictResult& result) {
  static constexpr std::array figures{&Prediction::confidence,      &Prediction::standard_deviation,
                                      &Prediction::entropy,         &Prediction::mutual_information,
                                      &Prediction::variation_ratio, &Prediction::distance};
  const std::size_t width = 1 + figures.size() + classes + features;
  const Share mine(&team, whole);
  std::vector<Prediction>& all = result.predictions;
  all.insert(all.begin(), mine.first, Prediction{});
  all.resize(whole);

  std::vector<double> table(width * whole);
  auto cell = table.begin();
  for (Prediction& prediction : all) {
    prediction.probabilities.resize(classes);
    *cell++ = prediction.class_index;
    for (const auto figure : figures) *cell++ = prediction.*figure;
    cell = std::ranges::copy(prediction.probabilities, cell).out;
    prediction.features.resize(features);
    cell = std::ranges::copy(prediction.features, cell).out;
  }
  team.sum(table);
  cell = table.begin();
  for (Prediction& prediction : all) {
    prediction.class_index = static_cast<int>(*cell++);
    for (const auto figure : figures) prediction.*figure = *cell++;
    prediction.probabilities.assign(cell, cell + classes);
    cell += classes;
    prediction.features.assign(cell, cell + features);
    cell += features;
  }
  if (result.samples.shape().size() < 3) return;

  const std::int64_t passes = result.samples.shape()[0];
  Tensor samples({passes, whole, classes}, std::vector<float>(passes * whole * classes));
  const std::size_t size = static_cast<std::size_t>(mine.count) * classes;
  for (std::int64_t pass = 0; pass < passes; ++pass)
    std::ranges::copy(result.samples.values().subspan(pass * size, size),
                      samples.values().begin() + (pass * whole + mine.first) * classes);
  team.sum(samples.values());
  result.samples = std::move(samples);
}

}  // namespace convlet
