/// The options and results of Model::predict. docs/uncertainty.md defines every figure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convlet/dataset.h"
#include "convlet/device.h"
#include "convlet/tensor.h"

namespace convlet {

class Model;

/// How to choose what to label next.
enum class Strategy {
  batchbald,  ///< the most mutual information as a batch, which passes over near-copies
  bald,       ///< the most mutual information, each by itself
  entropy,    ///< the least sure
};

struct PredictOptions {
  /// The number of passes of MC dropout. With 0 there is one pass, with dropout off. If unset, that
  /// of the model's calibration, or else 50 if Convlet trained it and Model::needs_mc_dropout, or
  /// else 0.
  std::optional<int> mc_samples{};
  std::uint64_t seed = 0;
  int batch_size = 128;
  DeviceOptions device{};
  /// Of a Dataset. If unset, the test split, or else the validation split, or else all there is.
  std::optional<Split> split{};
  /// Further models with the same input shape and classes. Their passes follow the model's own.
  std::vector<std::reference_wrapper<const Model>> ensemble{};
  /// Fills the result's `samples`. Nothing else takes memory that grows with the passes.
  bool keep_samples = false;
  /// Applies the model's calibration, if it has one for this number of passes and there is no
  /// `ensemble`.
  bool use_calibration = true;
  std::function<void(const std::string&)> on_warning{};

  // For predict_files, as in DatasetOptions.
  std::optional<bool> invert{};  ///< if unset, as for the training images
  bool skip_bad_files = false;
  std::function<void(const LoadProgress&)> on_progress{};

  /// Asked between batches. If it says yes, the call throws ErrorKind::interrupted.
  std::function<bool()> should_stop{};
  /// Is told the paths on disk that inputs came from, some at a time.
  std::function<void(const std::vector<std::string>&)> on_files_read{};
  /// For predict_files, as in DatasetOptions.
  std::string label_column{};
  std::string image_column{};
  /// For image files, if the training images were centred glyphs: see DatasetOptions::glyphs.
  bool centre_drawings = true;
  /// Fills each prediction's `distance` and `unknown`. Of an ensemble, the first model tells.
  bool unknown = false;
  bool keep_features = false;  ///< fills each prediction's `features`
  bool report = false;         ///< has predict_files fill the result's `report`

  /// Keeps only so many predictions: those of the samples to label next, the first choice first.
  /// If the strategy compares passes and there is only one, it makes 100.
  int select = 0;
  Strategy strategy = Strategy::batchbald;

  // For predict_files with Split::validation, as in DatasetOptions.
  std::vector<std::string> target{};
  std::string group{};
  std::string group_pattern{};
};

/// Of one number, in its own units.
struct Estimate {
  double mean = 0;
  double standard_deviation = 0;  ///< the root of the sum of the next two's squares
  double epistemic_std = 0;       ///< of the mean over the passes, which more data would lower
  double aleatoric_std = 0;       ///< the noise, which it would not
  double lower = 0;  ///< with `upper`, the calibrated interval, or else a Gaussian's for 90%
  double upper = 0;
};

/// Of one of several labels, as Prediction has them for a class.
struct LabelDoubt {
  double standard_deviation = 0;
  double entropy = 0;
  double mutual_information = 0;
};

/// What the model makes of one image. Entropies are in nats. A calibration's temperature changes
/// `probabilities`, `confidence` and `entropy`, and nothing that compares the passes.
struct Prediction {
  std::string input;                 ///< from predict_files: the file, or "data[index]"
  int class_index = 0;               ///< the most probable class
  std::vector<float> probabilities;  ///< the mean over the passes
  double confidence = 0;             ///< the probability of that class
  double standard_deviation = 0;     ///< of that probability over the passes
  double entropy = 0;                ///< of the mean probabilities
  double mutual_information = 0;     ///< that entropy less the mean entropy of a pass (BALD)
  double variation_ratio = 0;        ///< the share of passes that differ from the most common vote
  /// If calibrated, the classes that cannot be ruled out, most probable first. Never empty.
  std::vector<int> prediction_set;
  double distance = 0;            ///< from the training images, in the space of the last features
  bool unknown = false;           ///< that is more than 95% of held-out images have
  std::vector<float> features{};  ///< what the last layer reads, with dropout off

  // With these objectives, the figures above sum up all the labels or numbers.
  std::vector<int> labels{};               ///< multi-label: those above their threshold
  std::vector<LabelDoubt> label_doubts{};  ///< multi-label: for each of `probabilities`
  std::vector<Estimate> estimates{};       ///< regression: for each target
  std::optional<double> log_likelihood{};  ///< of the true numbers, where those were known
  std::string id{};  ///< from predict_files, a row's cell in its table's column of ids

  // With Split::validation, where the data has them.
  std::optional<std::string> label{};  ///< the true class, or labels or numbers with | between them
  std::optional<std::string> group{};
};

/// Takes predictions one at a time, in the order of their images.
using PredictionSink = std::function<void(Prediction&&)>;

/// How the passes were made, and whether there were enough.
struct Sampling {
  int mc_samples = 0;
  int passes = 1;  ///< of all the models together
  bool calibrated = false;
  /// How far another seed would move the confidence: its mean Monte Carlo standard error over the
  /// twentieth of the images where that is largest. It takes two passes of MC dropout to tell.
  std::optional<double> standard_error{};
};

struct PredictResult {
  DeviceInfo device;
  std::vector<Prediction> predictions;
  Sampling sampling{};
  /// With keep_samples, the uncalibrated probabilities as (passes, images, classes). For
  /// regression, means and noises as (passes, images, targets, 2).
  Tensor samples{};
  std::string
      report{};  ///< a gallery by class and doubt, as a page of HTML that needs no other file
  std::vector<std::size_t> selected{};  ///< with `select`, each prediction's place among the inputs
};

/// The ways to tell how unsure a Prediction is. Four need more than one pass, and `distance`
/// needs PredictOptions::unknown.
enum class Measure {
  confidence,
  entropy,
  standard_deviation,
  mutual_information,
  variation_ratio,
  distance,
  epistemic_std  ///< for regression
};

/// The measure's value, turned so that higher is less sure: for confidence it is 1 − confidence.
double doubt(const Prediction& prediction, Measure measure);

/// The places of the `count` least sure predictions, the least sure first. Ties keep their order.
std::vector<std::size_t> most_uncertain(std::span<const Prediction> predictions, Measure measure,
                                        std::size_t count = SIZE_MAX);

/// A metric that the model's task does not have is NaN.
struct Metrics {
  /// From 0 to 1. For multi-label classification, the share of right answers over all labels.
  double accuracy = std::numeric_limits<double>::quiet_NaN();
  double nll = 0;  ///< the mean negative log-likelihood; for classification, the cross-entropy
  double r2 = std::numeric_limits<double>::quiet_NaN();  ///< for regression
};

}  // namespace convlet
