/// The options and results of Model::evaluate. docs/reference/results.md defines every metric.
#pragma once

#include <cstddef>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "convlet/predict.h"

namespace convlet {

/// One class or label against all the others. A ratio whose denominator is 0 counts as 0.
struct ClassMetrics {
  std::size_t images = 0;  ///< the number with this label
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  // These are NaN where they are not defined.
  double specificity = std::numeric_limits<double>::quiet_NaN();
  double roc_auc = std::numeric_limits<double>::quiet_NaN();
  double average_precision = std::numeric_limits<double>::quiet_NaN();
  /// The share of its images whose prediction set holds it.
  double coverage = std::numeric_limits<double>::quiet_NaN();
};

/// The images whose confidence falls in one of 15 equal bins.
struct ReliabilityBin {
  std::size_t images = 0;
  double confidence = 0;  ///< their mean confidence
  double accuracy = 0;
};

/// A cell of the confusion matrix that is not 0.
struct ConfusionCell {
  int label = 0;
  int predicted = 0;
  std::size_t images = 0;
};

struct SetMetrics {
  double coverage = 0;  ///< the share of the prediction sets that hold the label
  double mean_size = 0;
};

/// How well one Measure detects out-of-distribution (OOD) images.
struct OodMetrics {
  double auroc = 0;  ///< the probability that an OOD image scores above an in-distribution one
  double fpr95 = 0;  ///< the share of OOD images accepted when 95% of the others are accepted
};

struct MultiLabelMetrics {
  double mean_average_precision = 0;
  double f1_micro = 0;
  double f1_macro = 0;
  std::vector<ClassMetrics> labels{};
};

struct TargetMetrics {
  double rmse = 0;
  double mae = 0;
  double r2 = 0;
  /// The share of the intervals that hold the true number. In a TrainResult, it is NaN for the
  /// validation samples, to which the intervals were fitted.
  double coverage = 0;
  double mean_width = 0;  ///< of the intervals
};

/// The inherited fields are means over the targets.
struct RegressionMetrics : TargetMetrics {
  double log_likelihood = 0;  ///< of all the targets together
  std::vector<TargetMetrics> targets{};
};

/// One class, over all the pixels that count. A ratio whose denominator is 0 is NaN.
struct PixelClassMetrics {
  std::size_t pixels = 0;  ///< the number with this label
  double iou = 0;
  double dice = 0;
  double precision = 0;
  double recall = 0;
};

/// Mean IoU, Dice and pixel accuracy are in Assessment::headline.
struct SegmentationMetrics {
  std::vector<PixelClassMetrics> classes{};
  /// The probability that a wrong pixel has a higher entropy than a right one.
  double error_auroc = 0;
};

/// With about four digits, or as a percentage.
std::string format_metric(double value, bool is_share = false);

/// A named value that sums up some predictions.
struct Metric {
  std::string key;    ///< its name in JSON and Python: "log_likelihood"
  std::string title;  ///< its name in text and reports
  double value = 0;
  bool is_share = false;  ///< shown as a percentage
  /// From Model::evaluate: the 95% confidence interval, if there are at least two groups or
  /// samples.
  std::optional<std::pair<double, double>> interval{};

  std::string text() const { return format_metric(value, is_share); }
  /// "91.20% to 94.75%", or an empty string.
  std::string interval_text() const;
};

/// Null if none has this key.
const Metric* find_metric(std::span<const Metric> metrics, std::string_view key);

/// "RMSE 4.820, MAE 3.511"
std::string format_metrics(std::span<const Metric> metrics);

/// The metrics of some predictions, given their labels.
struct Assessment : Metrics {
  /// The task's main metrics, the most important first. Every output shows all of these.
  std::vector<Metric> headline;
  double brier = 0;
  double ece = 0;   ///< the expected calibration error
  double aurc = 0;  ///< the area under the risk–coverage curve
  std::vector<ClassMetrics> classes;
  std::vector<std::vector<std::size_t>> confusion;  ///< [label][predicted class]
  std::vector<ReliabilityBin> reliability;
  std::optional<SetMetrics> sets;              ///< if calibrated
  std::map<Measure, OodMetrics> ood;           ///< if OOD images were given
  std::vector<ConfusionCell> confusion_cells;  ///< by label, and then by predicted class
  std::optional<MultiLabelMetrics> multi_label{};
  std::optional<RegressionMetrics> regression{};
  std::optional<double> target_coverage{};  ///< the nominal coverage of the sets or intervals
  std::optional<SegmentationMetrics> segmentation{};

  /// The value of a headline metric, such as "roc_auc". NaN if there is none with this key.
  double value_of(std::string_view key) const;
};

/// One way to predict with a model: "single pass", "MC dropout", "ensemble" and so on.
struct Method {
  std::string name;
  Assessment metrics;
  bool calibrated = false;
};

/// One method's metric minus another's, on the same samples.
struct MetricDifference : Metric {
  bool is_better = false;
  bool is_more_than_noise = false;  ///< true if its interval does not hold 0
};

struct Comparison {
  std::string method;
  std::string baseline;
  std::vector<MetricDifference> differences{};
};

/// The samples that have one value in the column EvaluateOptions::by.
struct Subgroup {
  std::string value;
  std::size_t images = 0;
  std::vector<Metric> metrics{};
};

/// The results on images that were corrupted in one way.
struct ShiftResult {
  std::string kind;  ///< "blur", "noise", "brightness" or "rotation"
  double strength = 0;
  std::vector<Metric> metrics{};  ///< the headline metrics, and then the mean `entropy`
  bool is_worse = false;  ///< the first metric is worse than its whole interval on the clean images
  bool exceeds_max_error = false;  ///< the error when answered is above the referral rule's bound
};

/// Data leakage: validation or test samples that are duplicates of training samples, or share a
/// group with them.
struct Leakage {
  Split split = Split::test;
  std::size_t shared = 0;  ///< the number of leaked samples
  std::vector<std::string> examples{};
  std::size_t images = 0;         ///< the number of other samples
  std::vector<Metric> metrics{};  ///< on those others. For classification, only the accuracy
  std::optional<std::pair<double, double>> interval{};  ///< the accuracy's 95% confidence interval
};

struct EvaluateOptions {
  /// Out-of-distribution images, named as for Model::predict_files. They need no labels.
  std::vector<std::string> ood{};
  bool report = false;
  /// If false, Assessment::confusion, which has classes² cells, is left empty.
  bool confusion_matrix = true;
  std::vector<ImageView> ood_images{};  ///< further OOD images, from memory
  std::string by{};    ///< a column of the data, for each of whose values to give the metrics
  bool shift = false;  ///< also evaluates blurred, noisy, brighter or darker, and rotated images
};

struct Evaluation {
  DeviceInfo device;
  Split split = Split::test;
  std::size_t images = 0;
  Assessment metrics{};      ///< with MC dropout, if that was asked for
  Assessment single_pass{};  ///< with dropout off, and all else the same
  Sampling sampling{};
  std::size_t ood_images = 0;
  /// True if Model::needs_mc_dropout, or if MC dropout was significantly more accurate.
  bool needs_mc_dropout = false;
  Tensor samples{};        ///< as in PredictResult, without the OOD images
  std::string report{};    ///< if asked for, a page of HTML that needs no other file
  bool has_splits = true;  ///< if false, every image was scored, and `split` is train
  /// For comparison. For an ensemble, the list starts with the results of its first member.
  std::vector<Method> methods{};
  std::size_t trained_on = 0;  ///< how many of `images` were used in training
  /// Samples that were not scored, because they, a duplicate or their group was trained on.
  std::size_t left_out = 0;
  std::optional<Leakage> leakage{};
  /// The independent units that the intervals count: groups, sets of duplicates and single images.
  std::size_t groups = 0;
  std::vector<Comparison> comparisons{};  ///< of each method with each one before it
  std::string by_column{};
  std::vector<Subgroup> by{};
  std::vector<ShiftResult> shift{};  ///< each kind starts with the strength 0
};

/// For predictions from anywhere. Labels are indices into the probabilities.
Assessment assess(std::span<const Prediction> predictions, std::span<const int> labels);

/// The same for multi-label classification or regression, with a row of `targets` for each
/// prediction.
Assessment assess_targets(std::span<const Prediction> predictions, std::span<const float> targets);
/// How well `measure` tells the unfamiliar images from the familiar ones.
OodMetrics separation(std::span<const Prediction> familiar, std::span<const Prediction> unfamiliar,
                      Measure measure);

}  // namespace convlet
