/// The options and result of Model::calibrate.
#pragma once

#include <cstddef>

#include "convlet/evaluate.h"

namespace convlet {

struct CalibrateOptions {
  double coverage = 0.9;  ///< the share of prediction sets or intervals that should hold the truth
  bool confusion_matrix = true;  ///< as in EvaluateOptions
};

/// The fitted parameters of a calibration.
struct Calibration {
  double temperature = 1;  ///< values above 1 lower the confidence
  double coverage = 0;
  /// A prediction set has the most probable class, and every class with 1 − p at most this.
  double threshold = 1;
  int mc_samples = 0;  ///< the number of passes that it was fitted for
  /// Multi-label: the probability above which each label applies.
  std::vector<double> thresholds{};
  std::vector<double> widths{};  ///< regression: each interval is the mean ± this many std
};

struct CalibrateResult {
  DeviceInfo device;
  Split split = Split::validation;
  Calibration calibration{};
  /// Half of the images set the temperature, and the other half the threshold. The other objectives
  /// have no temperature, and take them all.
  std::size_t temperature_images = 0;
  std::size_t threshold_images = 0;
  /// For classification, both are measured on the half that the temperature was not fitted to.
  Assessment before{};
  Assessment after{};
  /// Whether the predictions were those of TrainOptions::folds, each by a model that had not seen
  /// the sample.
  bool out_of_fold = false;
  std::size_t left_out = 0;  ///< as in Evaluation
};

}  // namespace convlet
