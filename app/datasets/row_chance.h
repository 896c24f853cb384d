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
  /// Rows are near if each input is within so many standard deviations.
  static constexpr double near_distance = 0.05;

  explicit RowChance(const AllSamples& rows);

  /// Whether fewer than 0.01 pairs in the whole table would be so close by chance. `distance` is in
  /// standard deviations, in every column.
  bool inputs_are_rare(std::span<const float> inputs, double distance = 0) const;
  /// Whether fewer than 0.1 other rows would have the same inputs and answers by chance.
  bool row_is_rare(int row) const;

  /// (x − mean) / standard deviation
  std::vector<float> standardized(std::vector<float> inputs) const;

  /// Of each input.
  std::vector<double> deviations() const;
  /// The number of inputs that take more than 20 values.
  int continuous_inputs() const;

 private:
  struct Column {
    std::vector<float> sorted{};  // of a sample of the rows; empty if the column tells nothing new
    double mean = 0;
    double deviation = 0;
    /// How many other rows have a value that is known to occur once, by Good and Turing:
    /// 2 · (values that occur twice) / (values that occur once).
    double expected_repeats = 0;
  };

  std::vector<float> with_answers(int row) const;
  bool chance_is_below(double limit, std::span<const float> values, double distance) const;

  const AllSamples& rows_;
  std::vector<Column> columns_;  // the inputs, and then the answers
};

}  // namespace convlet
