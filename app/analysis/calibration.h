// Chooses the samples to calibrate on, and predicts them. The model's task does the fitting.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "app/model/model_state.h"
#include "convlet/calibrate.h"

namespace convlet {

CalibrateResult calibrate(ModelState& model, const Dataset::Impl& data,
                          const PredictOptions& options, const CalibrateOptions& wanted);

/// What TaskCalibration::fit works on. The samples, predictions and answers have the same order.
struct CalibrationData {
  const Selection& samples;
  std::size_t half;  // splitting the samples here keeps every group on one side
  std::span<Prediction> predictions;
  const Answers& answers;
  const char* samples_are;
  const PredictOptions& options;
  const CalibrateOptions& wanted;
  bool out_of_fold = false;

  /// "200 rows", or "25 groups" if the samples come in groups.
  std::string count_text() const;
  /// Advice for a message about too few samples.
  std::string how_to_get_more() const;
  /// Warns "... are too few for <purpose>" if there are fewer than 200 independent samples.
  void warn_if_few(std::string_view purpose) const;
  /// The same, with the error of a coverage that is fitted to this share of the samples.
  void warn_if_coverage_is_noisy(double share_used) const;
};

/// The rank of the conformal quantile: ⌈(samples + cluster_size)·coverage⌉.
std::size_t conformal_rank(std::size_t samples, double coverage, double cluster_size);
/// The fewest independent samples with which conformal prediction can reach the coverage.
double clusters_for(double coverage);

}  // namespace convlet
