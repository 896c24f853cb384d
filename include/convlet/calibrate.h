/// The options and result of Model::calibrate.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "convlet/evaluate.h"

namespace convlet {

struct CalibrateOptions {
  double coverage = 0.9;  ///< the share of prediction sets or intervals that should hold the truth
  bool confusion_matrix = true;  ///< as in EvaluateOptions
  bool per_class = false;        ///< the coverage is to hold within each class
  /// For two classes: the one to detect, with one of the two shares that follow.
  std::string positive{};
  std::optional<double> sensitivity{};
  std::optional<double> specificity{};
  /// The most error among the answered samples, with 95% confidence. For regression it is the mean
  /// absolute error. Calibrating fails, and changes nothing, if the samples cannot promise it.
  std::optional<double> max_error{};
};

/// For two classes: the predicted class is `positive` if its probability is at least `threshold`.
struct OperatingPoint {
  int positive = 1;
  double threshold = 0.5;
  bool is_for_sensitivity = true;  ///< or else for specificity
  double level = 0;                ///< the sensitivity or specificity that was asked for

  const char* metric() const { return is_for_sensitivity ? "sensitivity" : "specificity"; }
};

/// The model abstains if 1 − confidence, or for regression the std, exceeds `max_uncertainty`.
struct Referral {
  double max_error = 0;
  double max_uncertainty = 0;
  double answered = 0;  ///< the share of the calibration samples that it answers
};

/// The fitted parameters of a calibration.
struct Calibration {
  double temperature = 1;  ///< values above 1 lower the confidence
  double coverage = 0;
  /// A prediction set has the predicted class, and every class with 1 − p at most this.
  double threshold = 1;
  int mc_samples = 0;  ///< the number of passes that it was fitted for
  /// Multi-label: the probability above which each label applies. Classification with `per_class`:
  /// each class's own `threshold`.
  std::vector<double> thresholds{};
  std::vector<double> widths{};  ///< regression: each interval is the mean ± this many std
  std::optional<OperatingPoint> operating_point{};
  std::optional<Referral> referral{};

  bool has_rules() const { return operating_point || referral; }
};

struct CalibrateResult {
  DeviceInfo device;
  Split split = Split::validation;
  Calibration calibration{};
  /// Half of the images set the temperature, and the other half the prediction sets. The other
  /// objectives have no temperature, and take them all, as `per_class` and the decision rules do.
  std::size_t temperature_images = 0;
  std::size_t threshold_images = 0;
  /// For classification, these are before and after the temperature, on the half that it was not
  /// fitted to.
  Assessment before{};
  Assessment after{};
  /// Whether the predictions were those of TrainOptions::folds, each by a model that had not seen
  /// the sample.
  bool out_of_fold = false;
  std::size_t left_out = 0;  ///< as in Evaluation
  Assessment with_rules{};   ///< on all the samples, with the whole calibration applied
  /// The classes whose own coverage is well below the overall one that was asked for.
  std::vector<int> short_classes{};
};

}  // namespace convlet
