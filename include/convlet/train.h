/// Training on a Dataset. trainer.h is for a loop of your own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "convlet/dataset.h"
#include "convlet/device.h"
#include "convlet/error.h"
#include "convlet/evaluate.h"
#include "convlet/optimizer.h"

namespace convlet {

/// `balanced` makes every class count as much as any other in the loss, however few its images.
enum class ClassWeights { none, balanced };

/// What training tracks from epoch to epoch.
struct Score {
  double value = 0;  ///< the task's score, where higher is better: accuracy, or R² for regression
  double loss = 0;
};

struct EpochResult {
  int epoch = 0;       ///< from 1
  double loss = 0;     ///< the mean over the epoch, with dropout on
  double score = 0;    ///< likewise; see Score::value
  double seconds = 0;  ///< without validation
  double images_per_second = 0;
  std::optional<Score> validation;
  double loading_seconds = 0;  ///< the part of `seconds` that went on waiting for images
};

struct TrainStart {
  DeviceInfo device;
  std::size_t training_images = 0;
  std::size_t validation_images = 0;
  double learning_rate = 0;
  int epochs = 0;
  /// What a run that resumes has behind it: whole epochs, and images of the next.
  std::vector<EpochResult> epochs_done{};
  std::size_t images_done = 0;
  int batch_size = 0;
  Optimizer optimizer = Optimizer::adamw;
  /// With TrainOptions::head_first, the head is fitted and the rest is fine-tuned from now on.
  bool fine_tunes = false;
  /// Of weights that were trained before, on the validation images.
  std::optional<Score> starting_point{};
  int member = 1;  ///< of an ensemble, from 1: each has a start and epochs of its own
  int members = 1;
};

struct TrainProgress {
  int epoch = 0;           ///< from 1
  std::size_t images = 0;  ///< done in this epoch
  double loss = 0;         ///< this epoch's mean so far; it lags by a few steps
};

/// The defaults are a recipe that may improve between releases.
struct TrainOptions {  // NOLINT(*.Padding): released programs name the fields in this order
  std::optional<int>
      epochs{};  ///< if unset, 10, or up to 30 for a small data set; for a table, more
  int batch_size = 128;
  Optimizer optimizer = Optimizer::adamw;
  /// The schedule's peak. If unset, one to suit the optimizer.
  std::optional<double> learning_rate{};
  double momentum = 0;                   ///< for SGD
  std::optional<double> weight_decay{};  ///< if unset, 0.01 for AdamW and otherwise 0
  Schedule schedule = Schedule::one_cycle;
  /// The share of each class to hold out, if the data has no validation split of its own. Groups
  /// and duplicates stay together, and samples that the model has met keep their side.
  double validation_split = 0.1;
  bool shuffle = true;
  std::uint64_t seed = 0;  ///< for the hold-out, the order of the images, augmentation and dropout
  DeviceOptions device{};

  std::function<void(const TrainStart&)> on_start{};
  std::function<void(const TrainProgress&)> on_step{};
  std::function<void(const EpochResult&)> on_epoch{};
  std::function<void(const std::string&)> on_warning{};

  Augmentation augmentation{};
  ClassWeights class_weights = ClassWeights::none;
  double label_smoothing = 0;  ///< the share of each label that is spread over all classes
  /// Stops after so many epochs without a lower validation loss, and keeps the best epoch. 0 is
  /// off.
  int early_stopping = 0;

  /// If set, all that is needed to go on is written here after each epoch, and in between. Past 100
  /// epochs, one is left out where writing would take more than a twentieth of the time.
  std::filesystem::path checkpoint{};
  double checkpoint_seconds = 60;
  /// Goes on from the checkpoint, if there is one. The model, data and recipe must be as they were.
  bool resume = false;
  /// Asked after each step, and between other batches. If it says yes, a checkpoint is written and
  /// train() returns.
  std::function<bool()> should_stop{};
  /// While the features of a frozen base are computed, which comes before on_start.
  std::function<void(const LoadProgress&)> on_progress{};
  /// When the model has its final weights. For one network of classes or labels, that is before
  /// they are tested.
  std::function<void()> on_trained{};

  /// Weights that were trained before are only ever replaced by ones whose loss on the
  /// validation images is no higher, unless this is set.
  bool keep_last = false;
  /// Cross-validates on so many folds of the training images, and then holds none of them out.
  int folds = 0;
  /// For the model that set_up makes for photos: fits its head on the base's features, and then
  /// fine-tunes all of it where that pays.
  bool head_first = false;
  /// Stores what PredictOptions::unknown needs.
  bool summarize_features = true;
  /// Is told what was chosen, and how long it will take.
  std::function<void(const std::string&)> on_note{};

  /// Trains a deep ensemble of so many, which is then one Model. An ensemble keeps its members.
  int members = 1;
  std::optional<std::uint64_t> hold_out_seed{};  ///< if unset, `seed`

  /// If set, the model is saved here once it is trained. A run that stops before then leaves an
  /// earlier file as it was.
  std::filesystem::path output{};
  bool keep_earlier = false;  ///< saves as Model::save_keeping_earlier does
};

/// What would most likely help after a run.
enum class NextStep { report, folds, augment, more_epochs, audit, calibrate };

/// How a model does with its default passes: on the test images, or else on the validation images,
/// or else in its folds.
struct TrainSummary {
  Split split = Split::test;
  std::size_t images = 0;
  double accuracy = 0;
  /// With `high`, Wilson's 95% interval, which counts groups and not their samples.
  double low = 0;
  double high = 0;
  int weakest_class = 0;  ///< the one with the lowest recall, as an index into the data's classes
  std::size_t weakest_images = 0;
  std::size_t weakest_right = 0;
  double training_accuracy = 0;
  bool overfits = false;  ///< that lies well above the interval
  NextStep next = NextStep::report;
  std::size_t groups = 0;    ///< among the images, with duplicates as one
  bool out_of_fold = false;  ///< each image was predicted by a fold that was not trained on it
};

/// One metric over the folds.
struct Spread {
  double mean = 0;
  double standard_deviation = 0;
  std::vector<double> values{};
};

struct FoldMetrics {
  std::vector<std::pair<Metric, Spread>> metrics{};  ///< one for each of Assessment::headline
};

struct TrainResult {
  DeviceInfo device;
  std::vector<EpochResult> epochs;
  std::optional<Metrics> test;  ///< if the data has a test split
  /// If Model::needs_mc_dropout, what it achieves with it, on the test or the validation images.
  std::optional<Evaluation> mc_dropout{};
  int kept_epoch = 0;  ///< whose weights the model has: the last, or with early stopping the best
  bool interrupted = false;               ///< by should_stop
  bool finished = false;                  ///< training was, even if the test was then interrupted
  std::optional<Score> starting_point{};  ///< as in TrainStart. If kept_epoch is 0, it was kept
  std::optional<TrainSummary> summary{};
  std::optional<FoldMetrics> folds{};
  /// For several labels, numbers or an ensemble: with dropout off, on the test images or else on
  /// the validation images. Only classes have a `summary`.
  std::optional<Evaluation> evaluation{};
  std::vector<Leakage> leakage{};  ///< for each of the data's own splits that has any
};

/// Trains `model` on from the weights it has. If this throws or is interrupted, the model holds the
/// weights of the last epoch that was kept.
TrainResult train(Model& model, const Dataset& data, const TrainOptions& options = {});

}  // namespace convlet
