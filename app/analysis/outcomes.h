// A model's results on labelled samples, and the check for data leakage in them.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "app/tasks/task.h"
#include "convlet/evaluate.h"

namespace convlet {

/// The lists are in the order of the samples.
struct Outcomes {
  Metrics metrics{};
  std::vector<float> right{};  // if TargetFormat::is_class_index: 1 or 0
  // Otherwise, these two.
  std::vector<Prediction> predictions{};
  Answers answers{};
  std::optional<Evaluation> evaluation{};

  /// The entries of the lists at these positions. The metrics are left empty.
  Outcomes at(const std::vector<int>& positions) const;
};

/// Wilson's 95% interval, with n = the effective number of clusters / variance_factor.
std::pair<double, double> accuracy_interval(double accuracy, const Selection& samples,
                                            double variance_factor = 1);

/// None if all the samples are `unseen`. `split` is the one that they are stored in.
std::optional<Leakage> leakage_in(const Dataset::Impl& data, Split split, const Selection& samples,
                                  const Selection& unseen, const Outcomes& outcomes);
std::string leakage_warning(const Dataset::Impl& data, const Leakage& leakage);

}  // namespace convlet
