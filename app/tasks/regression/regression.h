// A Gaussian for each target. The network outputs all the means, and then all the noise levels.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "app/model/model_state.h"
#include "app/tasks/task.h"

namespace convlet {

const Task& regression_task();

extern const TaskInference& regression_inference;
extern const TaskCalibration& regression_calibration;
extern const TaskTraining& regression_training;
extern const TaskReport& regression_report;
extern const TaskFiles& regression_files;
const TaskResults& regression_results();

/// The network works in standardized units: (target − mean) / deviation.
struct TargetScale {
  std::vector<double> mean{};
  std::vector<double> deviation{};

  /// Measures rows of `count` targets. With no rows, the result is the identity.
  static TargetScale of(std::span<const float> rows, std::size_t count);
  std::vector<float> standardized(std::vector<float> rows) const;
};

const TargetScale& target_scale(const ModelState& model);
void set_target_scale(ModelState& model, TargetScale scale, const Loss& loss = beta_nll);

/// The standard deviation for a noise output, in standardized units: softplus(output) + a minimum.
double noise_of(double output);
/// log N(value; mean, deviation²)
double log_density(double value, double mean, double deviation);

/// What a referral rule limits, in words.
inline const char* referral_measure(std::size_t targets) {
  return targets > 1 ? "the geometric mean of the targets' std" : "std";
}

/// A warning if some target's R² is no better than luck. `samples` is "validation rows", say.
std::string mean_warning(std::span<const TargetMetrics> each,
                         const std::vector<std::string>& targets, std::size_t count,
                         const std::string& samples);

}  // namespace convlet
