/// The options and results of Model::predict. docs/reference/results.md defines every measure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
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
  batchbald,  ///< the most mutual information as a batch, which avoids near-duplicates
  bald,       ///< the highest mutual information of each sample alone
  entropy,    ///< the highest entropy
};

/// A measure of one pixel's uncertainty.
enum class PixelMeasure { entropy, mutual_information };

struct PredictOptions {
  /// The number of passes of MC dropout. With 0 there is one pass, with dropout off. If unset, that
  /// of the model's calibration, or else 50 if Convlet trained it and Model::needs_mc_dropout, or
  /// else 0.
  std::optional<int> mc_samples{};
  std::uint64_t seed = 0;
  int batch_size = 128;
  DeviceOptions device{};
  /// Which split of a Dataset to use. If unset, the test split, or else the validation split, or
  /// else all there is.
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

  /// Polled between batches. If it returns true, the call throws ErrorKind::interrupted.
  std::function<bool()> should_stop{};
  /// Receives the paths of the input files, in batches.
  std::function<void(const std::vector<std::string>&)> on_files_read{};
  /// For predict_files, as in DatasetOptions.
  std::string label_column{};
  std::string image_column{};
  /// For image files, if the training images were centred glyphs: see DatasetOptions::glyphs.
  bool centre_drawings = true;
  /// Fills each prediction's `distance` and `unknown`. An ensemble uses its first model for these.
  bool unknown = false;
  bool keep_features = false;  ///< fills each prediction's `features`
  bool report = false;         ///< has predict_files fill the result's `report`

  /// Active learning: keeps only this many predictions, for the samples to label next, the best
  /// first. If the strategy needs several passes and there is only one, 100 are made.
  int select = 0;
  Strategy strategy = Strategy::batchbald;

  // For predict_files with Split::validation, as in DatasetOptions.
  std::vector<std::string> target{};
  std::string group{};
  std::string group_pattern{};

  // For segmentation.
  /// A folder for each image's NAME.png, with the values of the training masks. With several passes
  /// it also gets NAME.uncertainty.png, where 255 is the most that `uncertainty_map` can be.
  std::filesystem::path save_masks{};
  PixelMeasure uncertainty_map = PixelMeasure::entropy;
  bool overwrite = false;           ///< lets those replace files that Convlet did not write
  bool keep_masks = false;          ///< fills the classes and the two maps of Prediction::mask
  bool keep_probabilities = false;  ///< fills its probabilities
};

/// The prediction for one regression target, in the target's units.
struct Estimate {
  double mean = 0;
  double standard_deviation = 0;  ///< sqrt(epistemic_std² + aleatoric_std²)
  double epistemic_std = 0;       ///< the spread of the passes' means; more data lowers it
  double aleatoric_std = 0;       ///< the noise in the target; more data does not lower it
  double lower = 0;  ///< with `upper`, the calibrated interval, or else a Gaussian's for 90%
  double upper = 0;
};

/// The uncertainty of one label in multi-label classification.
struct LabelUncertainty {
  double standard_deviation = 0;
  double entropy = 0;
  double mutual_information = 0;
};

/// One class's part of a predicted mask.
struct Area {
  double pixels = 0;
  double standard_deviation = 0;  ///< of the areas in the single passes
};

struct MaskScores;  ///< for Convlet's own use

/// The prediction for each pixel of an image, at the image's own size.
struct PredictedMask {
  int height = 0;
  int width = 0;
  std::vector<Area> areas{};  ///< for each class
  std::string file{};         ///< with PredictOptions::save_masks, where it was saved

  // Only if PredictOptions asks for them. They are in rows, from the top left.
  std::vector<std::uint8_t> classes{};
  std::vector<float> entropy{};
  std::vector<float> mutual_information{};
  std::vector<float> probabilities{};  ///< (height, width, classes)

  std::shared_ptr<const MaskScores> scores{};  ///< against the true mask, if that was known
};

/// The model's prediction for one sample. Fields that its task does not have are 0 or empty.
/// Entropies are in nats. A calibration's temperature changes `probabilities`, `confidence` and
/// `entropy`, but not the measures that compare passes.
struct Prediction {
  std::string input{};  ///< from predict_files: the file, or "data[index]"

  // Classification and multi-label classification.
  /// The most probable class or label, unless the calibration has an operating point.
  int class_index = 0;
  std::vector<float> probabilities{};  ///< the mean over the passes
  double confidence = 0;               ///< the probability that the whole answer is right

  // The uncertainty of the whole prediction, for every task.
  /// Of the class's probability over the passes. With several labels it is the largest such value,
  /// and with several regression targets the geometric mean of theirs.
  double standard_deviation = 0;
  double entropy = 0;             ///< of the predictive distribution
  double mutual_information = 0;  ///< entropy − the mean entropy of a pass (BALD)
  double variation_ratio = 0;     ///< the share of passes that differ from the most common vote

  /// Classification, if calibrated: the classes that cannot be ruled out, the most probable first.
  std::vector<int> prediction_set{};
  std::vector<int> labels{};  ///< multi-label: the labels that are above their threshold
  std::vector<LabelUncertainty> label_uncertainties{};  ///< multi-label: for every label
  std::vector<Estimate> estimates{};                    ///< regression: for each target
  std::optional<double> log_likelihood{};  ///< regression: of the true targets, if they were known
  /// Segmentation. `confidence`, `entropy` and `mutual_information` are then means over the pixels.
  PredictedMask mask{};

  /// True if the calibration's referral rule leaves this sample to a person.
  bool abstain = false;

  // Only if PredictOptions asks for them.
  double distance = 0;   ///< the cosine distance of `features` from the training images' features
  bool unknown = false;  ///< true if `distance` exceeds its 95th percentile on the validation set
  std::vector<float> features{};  ///< the input of the last layer, with dropout off

  std::string id{};  ///< from predict_files: the row's value in its table's id column
  // With Split::validation, if the data has them.
  std::optional<std::string> label{};  ///< the true class, or labels or numbers joined by |
  std::optional<std::string> group{};
};

/// Takes predictions one at a time, in the order of their images.
using PredictionSink = std::function<void(Prediction&&)>;

/// How the passes were made, and whether there were enough.
struct Sampling {
  int mc_samples = 0;
  int passes = 1;  ///< of all the models together
  bool calibrated = false;
  /// The Monte Carlo standard error of the confidence, averaged over the 5% of images where it is
  /// largest. Unset with fewer than two passes of MC dropout.
  std::optional<double> standard_error{};
  /// True if the predictions as a whole are unlike those of the calibration data, so that its
  /// promises do not hold. Unset without a calibration, or with too few inputs to tell.
  std::optional<bool> shifted{};
};

struct PredictResult {
  DeviceInfo device;
  std::vector<Prediction> predictions;
  Sampling sampling{};
  /// With keep_samples, the uncalibrated probabilities as (passes, images, classes). For
  /// regression, means and noises as (passes, images, targets, 2).
  Tensor samples{};
  std::string report{};                 ///< a self-contained HTML gallery, by class and uncertainty
  std::vector<std::size_t> selected{};  ///< with `select`, each prediction's place among the inputs
};

/// The measures of a Prediction's uncertainty. Four need more than one pass, and `distance`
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

/// The measure's value, where higher means less certain. For confidence it is 1 − confidence.
double uncertainty(const Prediction& prediction, Measure measure);

/// The indices of the `count` most uncertain predictions, the most uncertain first. Ties keep their
/// order.
std::vector<std::size_t> most_uncertain(std::span<const Prediction> predictions, Measure measure,
                                        std::size_t count = SIZE_MAX);

/// A metric that the model's task does not have is NaN.
struct Metrics {
  /// From 0 to 1. For multi-label classification, the share of right answers over all labels,
  /// and for segmentation over all pixels.
  double accuracy = std::numeric_limits<double>::quiet_NaN();
  double nll = 0;  ///< the mean negative log-likelihood; for classification, the cross-entropy
  double r2 = std::numeric_limits<double>::quiet_NaN();  ///< for regression
};

}  // namespace convlet
