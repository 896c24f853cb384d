/// Training on a Dataset. trainer.h is for a loop of your own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "convlet/dataset.h"
#include "convlet/device.h"
#include "convlet/error.h"
#include "convlet/evaluate.h"
#include "convlet/train_plan.h"

namespace convlet {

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
  double loading_seconds = 0;  ///< the part of `seconds` spent waiting for images
};

struct TrainStart {
  DeviceInfo device;
  TrainPlan plan;
  std::size_t training_images = 0;
  std::size_t validation_images = 0;
  /// For a resumed run: the epochs that are complete, and the images done in the next one.
  std::vector<EpochResult> epochs_done{};
  std::size_t images_done = 0;
  /// The validation metrics of the starting weights, if those were trained before.
  std::optional<Score> starting_point{};
  /// With TrainOptions::head_first: the head has been fitted, and fine-tuning begins now.
  bool fine_tunes = false;
  int member = 1;  ///< of an ensemble, from 1. Each member has its own start and epochs
  /// The training images, or for segmentation the crops that an epoch takes from them.
  std::size_t images_per_epoch = training_images;
};

struct TrainProgress {
  int epoch = 0;           ///< from 1
  std::size_t images = 0;  ///< done in this epoch
  double loss = 0;         ///< this epoch's mean so far; it lags by a few steps
};

/// How training reports its progress. Any of these may be empty.
struct TrainCallbacks {
  std::function<void(const TrainStart&)> on_start{};
  std::function<void(const TrainProgress&)> on_step{};
  std::function<void(const EpochResult&)> on_epoch{};
  std::function<void(const std::string&)> on_warning{};
  /// Called while the features of a frozen backbone are computed, before on_start.
  std::function<void(const LoadProgress&)> on_progress{};
  /// Called when the model has its final weights, which may be before they are tested.
  std::function<void()> on_trained{};
  /// Called with what was chosen automatically, and how long it will take.
  std::function<void(const std::string&)> on_note{};

  void warn(const std::string& message) const {
    if (on_warning) on_warning(message);
  }
  void note(const std::string& message) const {
    if (on_note) on_note(message);
  }
};

struct CheckpointOptions {
  /// If set, a checkpoint is written here after each epoch, and every `seconds`. After 100 epochs,
  /// a checkpoint is skipped if saving would cost over 5% of the time.
  std::filesystem::path path{};
  /// Continues from the checkpoint, if it exists. The model, data and plan must be the same.
  bool resume = false;
  double seconds = 60;
};

struct OutputOptions {
  /// If set, the trained model is saved here. A run that stops early leaves an existing file alone.
  std::filesystem::path path{};
  bool keep_earlier = false;  ///< saves as Model::save_keeping_earlier does
};

struct TrainOptions {  // NOLINT(*.Padding): the table's order is that of --help
  /// epochs, batch_size, optimizer, learning_rate and the other rows in train_plan.h.
  CONVLET_HYPERPARAMETERS(CONVLET_FIELD_WITH_DEFAULT, CONVLET_OPTIONAL_FIELD);
  /// For the model that set_up makes for photos: fits the head on the backbone's features, and then
  /// fine-tunes the whole model if that is likely to help.
  bool head_first = false;
  /// For the network that set_up makes for other images: the options that are unset are chosen to
  /// suit the data, and a short trial chooses the augmentation.
  bool chooses_recipe = false;
  bool summarize_features = true;  ///< stores what PredictOptions::unknown needs

  DeviceOptions device{};
  CheckpointOptions checkpoint{};
  OutputOptions output{};
  TrainCallbacks callbacks{};
  /// Called after each step, and between other batches. If it returns true, a checkpoint is written
  /// and train() returns.
  std::function<bool()> should_stop{};

  bool augments() const { return augmentation && *augmentation != Augmentation{}; }
};

/// What would most likely help after a run.
enum class NextStep { report, folds, augment, more_epochs, audit, calibrate };

/// A model's accuracy with its default number of MC-dropout passes. It is measured on the test set,
/// or else on the validation set, or else by cross-validation.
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
  bool overfits = false;  ///< training_accuracy > high + 0.05
  NextStep next = NextStep::report;
  std::size_t groups = 0;    ///< the number of groups; a set of duplicates is one group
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
  /// If Model::needs_mc_dropout: the test or validation metrics with MC dropout.
  std::optional<Evaluation> mc_dropout{};
  int kept_epoch = 0;        ///< the epoch whose weights the model has: the last, or the best
  bool interrupted = false;  ///< by should_stop
  bool finished = false;     ///< training finished, even if the test was interrupted
  std::optional<Score> starting_point{};  ///< as in TrainStart; kept_epoch is 0 if it is kept
  std::optional<TrainSummary> summary{};
  std::optional<FoldMetrics> folds{};
  /// For several labels, numbers or an ensemble: with dropout off, on the test images or else on
  /// the validation images. Only classes have a `summary`.
  std::optional<Evaluation> evaluation{};
  std::vector<Leakage> leakage{};  ///< for each split that overlaps the training samples
  TrainPlan plan{};                ///< of the first member, and with head_first of the last stage
};

/// Trains `model`, starting from its current weights. If this throws or is interrupted, the model
/// holds the weights of the last epoch that was kept.
TrainResult train(Model& model, const Dataset& data, const TrainOptions& options = {});

}  // namespace convlet
