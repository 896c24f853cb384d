#include "model/inference/gather.h"

#include <algorithm>
#include <array>

namespace convlet {

// Each rank fills in its own rows and leaves the rest zero, so the sum is exact.
void gather(Team& team, int whole, int classes, PredictResult& result) {
  static constexpr std::array figures{&Prediction::confidence, &Prediction::standard_deviation,
                                      &Prediction::entropy, &Prediction::mutual_information,
                                      &Prediction::variation_ratio};
  const std::size_t width = 1 + figures.size() + classes;
  const Share mine(&team, whole);
  std::vector<Prediction>& all = result.predictions;
  all.insert(all.begin(), mine.first, Prediction{});
  all.resize(whole);

  const int rows = static_cast<int>((1 << 17) / width) + 1;  // about a megabyte at a time
  for (int first = 0; first < whole; first += rows) {
    const std::span block = std::span(all).subspan(first, std::min(rows, whole - first));
    std::vector<double> table(width * block.size());
    auto cell = table.begin();
    for (Prediction& prediction : block) {
      prediction.probabilities.resize(classes);
      *cell++ = prediction.class_index;
      for (const auto figure : figures) *cell++ = prediction.*figure;
      cell = std::ranges::copy(prediction.probabilities, cell).out;
    }
    team.sum(table);
    cell = table.begin();
    for (Prediction& prediction : block) {
      prediction.class_index = static_cast<int>(*cell++);
      for (const auto figure : figures) prediction.*figure = *cell++;
      prediction.probabilities.assign(cell, cell + classes);
      cell += classes;
    }
  }
  team.sum(result.samples.values());
}

}  // namespace convlet
