// What a model made of some labelled samples, and what to say if that does not hold for new data.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "app/samples/selection.h"
#include "convlet/evaluate.h"

namespace convlet {

/// By position among the samples.
struct Outcomes {
  Metrics metrics{};
  std::vector<float> right{};  // for classes: 1 or 0
  // For several labels and for numbers.
  std::vector<Prediction> predictions{};
  std::vector<float> truth{};
  std::optional<Evaluation> evaluation{};

  /// Only the lists.
  Outcomes at(const std::vector<int>& positions) const;
};

/// Wilson's 95% interval, with n = the effective number of clusters / variance_factor.
std::pair<double, double> accuracy_interval(double accuracy, const Selection& samples,
                                            double variance_factor = 1);

/// None if all the samples are `unseen`. `split` is the one that they are stored in.
std::optional<Leakage> leakage_in(const Dataset::Impl& data, Split split, const Selection& samples,
                                  const Selection& unseen, const Outcomes& outcomes);
std::string leakage_warning(const Dataset::Impl& data, const Leakage& leakage);

/// Empty unless a target's R² is within noise of 0. `samples` is "validation rows", say.
std::string mean_warning(const Assessment& found, const std::vector<std::string>& targets,
                         std::size_t count, const std::string& samples);

}  // namespace convlet
