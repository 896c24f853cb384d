#include "uncertainty/gather.h"

#include <algorithm>
#include <array>

namespace convlet {

// Each rank fills in its own rows and leaves the rest zero, so the sum is exact.
void gather(Team& team, int whole, int classes, PredictResult& result) {
  static constexpr std::array figures{&Prediction::confidence, &Prediction::standard_deviation,
                                      &Prediction::entropy, &Prediction::mutual_information,
                                      &Prediction::variation_ratio};
  const std::size_t width = 1 + figures.size() + classes;
  std::vector<double> table(width * whole);
  auto cell = table.begin() + width * Share(&team, whole).first;
  for (const Prediction& prediction : result.predictions) {
    *cell++ = prediction.class_index;
    for (const auto figure : figures) *cell++ = prediction.*figure;
    cell = std::ranges::copy(prediction.probabilities, cell).out;
  }
  team.sum(table);
  team.sum(result.samples.values());

  result.predictions.resize(whole);
  cell = table.begin();
  for (Prediction& prediction : result.predictions) {
    prediction.class_index = static_cast<int>(*cell++);
    for (const auto figure : figures) prediction.*figure = *cell++;
    prediction.probabilities.assign(cell, cell + classes);
    cell += classes;
  }
}

}  // namespace convlet
