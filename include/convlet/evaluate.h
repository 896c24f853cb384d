/// The options and results of Model::evaluate. docs/uncertainty.md defines every figure.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convlet/predict.h"

namespace convlet {

/// A share of no images is 0.
struct ClassMetrics {
  std::size_t images = 0;  ///< with this label
  double precision = 0;
  double recall = 0;
  double f1 = 0;
};

/// The images whose confidence falls in one of 15 equal bins.
struct ReliabilityBin {
  std::size_t images = 0;
  double confidence = 0;  ///< their mean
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

/// How well one Measure tells unfamiliar images from familiar ones.
struct Separation {
  double auroc = 0;  ///< the chance that an unfamiliar image is doubted more than a familiar one
  double fpr95 = 0;  ///< the unfamiliar share that passes a limit which 95% of the familiar pass
};

struct LabelMetrics : ClassMetrics {
  double average_precision = 0;
};

struct MultiLabelMetrics {
  double mean_average_precision = 0;
  double f1_micro = 0;
  double f1_macro = 0;
  std::vector<LabelMetrics> labels{};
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

/// The means over the targets, and then each one's own.
struct RegressionMetrics : TargetMetrics {
  double log_likelihood = 0;  ///< of all the targets together
  std::vector<TargetMetrics> targets{};
};

/// All that can be said of some predictions, given their labels. The lists are for classes.
struct Assessment : Metrics {
  double brier = 0;
  double ece = 0;   ///< the expected calibration error
  double aurc = 0;  ///< the area under the risk–coverage curve
  std::vector<ClassMetrics> classes;
  std::vector<std::vector<std::size_t>> confusion;  ///< [label][predicted class]
  std::vector<ReliabilityBin> reliability;
  std::optional<SetMetrics> sets;              ///< if calibrated
  std::map<Measure, Separation> ood;           ///< if there were unfamiliar images
  std::vector<ConfusionCell> confusion_cells;  ///< by label, and then by predicted class
  std::optional<MultiLabelMetrics> multi_label{};
  std::optional<RegressionMetrics> regression{};
  std::optional<double> target_coverage{};  ///< what the sets or intervals were made for
};

/// One of an Assessment's headline figures.
struct Figure {
  std::string key;    ///< as in JSON: "log_likelihood"
  std::string title;  ///< for people
  double value = 0;
  bool is_share = false;
};

/// One way to predict with a model: "single pass", "MC dropout", "ensemble" and so on.
struct Method {
  std::string name;
  Assessment metrics;
};

/// Samples of a validation or test split that are duplicates of training samples, or share a group
/// with them, and the figures without those.
struct Leakage {
  Split split = Split::test;
  std::size_t shared = 0;
  std::vector<std::string> examples{};
  std::size_t images = 0;         ///< that are left
  std::vector<Figure> figures{};  ///< of those. For classes, only the accuracy
  std::optional<std::pair<double, double>> interval{};  ///< of the accuracy, for 95%
};

struct EvaluateOptions {
  /// Images unlike the data, named as for Model::predict_files. They need no labels.
  std::vector<std::string> ood{};
  bool report = false;
  /// Without it Assessment::confusion is left empty, which saves memory in the square of the
  /// classes.
  bool confusion_matrix = true;
  std::vector<ImageView> ood_images{};  ///< more of `ood`, in memory
};

struct Evaluation {
  DeviceInfo device;
  Split split = Split::test;
  std::size_t images = 0;
  Assessment metrics{};      ///< with MC dropout, if that was asked for
  Assessment single_pass{};  ///< with dropout off, and all else the same
  Sampling sampling{};
  std::size_t ood_images = 0;
  /// Model::needs_mc_dropout, or else MC dropout was right more often than luck can explain.
  bool needs_mc_dropout = false;
  Tensor samples{};        ///< as in PredictResult, and not of the unfamiliar images
  std::string report{};    ///< if asked for, a page of HTML that needs no other file
  bool has_splits = true;  ///< without any, all the images were taken, and `split` is train
  /// To set side by side. Of an ensemble, the first two are its first member's.
  std::vector<Method> methods{};
  std::size_t trained_on = 0;  ///< of `images`, as Split::train and Split::all ask for
  /// Samples that were not scored, because they, a duplicate or their group was trained on.
  std::size_t left_out = 0;
  std::optional<Leakage> leakage{};
};

/// For predictions from anywhere. Labels are indices into the probabilities.
Assessment assess(std::span<const Prediction> predictions, std::span<const int> labels);

/// The same for several labels or for numbers, with a row of `targets` for each prediction.
Assessment assess_targets(std::span<const Prediction> predictions, std::span<const float> targets);
/// Those that suit its objective, the most telling first.
std::vector<Figure> figures_of(const Assessment& assessment);
/// With about four digits, or as a percentage.
std::string format_figure(double value, bool is_share = false);
Separation separation(std::span<const Prediction> familiar, std::span<const Prediction> unfamiliar,
                      Measure measure);

}  // namespace convlet
