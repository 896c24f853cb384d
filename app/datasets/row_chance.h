// Two equal rows of twenty measurements are copies, but two equal rows of three yes-or-no answers
// are not. This tells them apart by the chance that an unrelated row is as close:
//
//   chance = Π over the columns of the share of rows whose value is that close
#pragma once

#include <span>
#include <vector>

#include "app/datasets/all_samples.h"

namespace convlet {

class RowChance {
 public:
  /// Two rows are near if each input differs by at most this many standard deviations.
  static constexpr double near_distance = 0.05;

  explicit RowChance(const AllSamples& rows);

  /// Whether fewer than 0.01 pairs in the whole table would be so close by chance. `distance` is in
  /// standard deviations, in every column.
  bool inputs_are_rare(std::span<const float> inputs, double distance = 0) const;
  /// Whether fewer than 0.1 other rows are expected to have the same inputs and targets by chance.
  bool row_is_rare(int row) const;

  /// (x − mean) / standard deviation
  std::vector<float> standardized(std::vector<float> inputs) const;

  /// The standard deviation of each input.
  std::vector<double> deviations() const;
  /// The number of inputs that take more than 20 values.
  int continuous_inputs() const;

 private:
  struct Column {
    std::vector<float> sorted{};  // values from sampled rows; empty for a derived column
    double mean = 0;
    double deviation = 0;
    /// The Good–Turing estimate of how often a value that was seen once recurs: 2 · (values seen
    /// twice) / (values seen once).
    double expected_repeats = 0;
  };

  std::vector<float> with_targets(int row) const;
  bool chance_is_below(double limit, std::span<const float> values, double distance) const;

  const AllSamples& rows_;
  std::vector<Column> columns_;  // the inputs, and then the targets
};

}  // namespace convlet
