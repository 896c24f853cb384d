#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "convlet/dataset.h"
#include "convlet/device.h"
#include "convlet/evaluate.h"

namespace convlet {

/// These compute what PyTorch's optimizers of the same names do.
enum class Optimizer { sgd, adam, adamw };

/// How the learning rate moves from step to step.
enum class Schedule { constant, cosine, one_cycle };

struct TrainStart {
  DeviceInfo device;
  std::size_t training_images = 0;
  std::size_t validation_images = 0;
  double learning_rate = 0;
  int epochs = 0;
};

struct TrainProgress {
  int epoch = 0;           ///< from 1
  std::size_t images = 0;  ///< done in this epoch
  double loss = 0;         ///< this epoch's mean so far; it lags by a few steps
};

struct EpochResult {
  int epoch = 0;        ///< from 1
  double loss = 0;      ///< the mean over the epoch, with dropout on
  double accuracy = 0;  ///< likewise
  double seconds = 0;   ///< without validation
  double images_per_second = 0;
  std::optional<Metrics> validation;
};

/// The defaults are a recipe that may improve between releases.
struct TrainOptions {
  std::optional<int> epochs{};  ///< if unset, 10, or up to 30 for a small data set
  int batch_size = 128;
  Optimizer optimizer = Optimizer::adamw;
  std::optional<double>
      learning_rate{};  ///< the schedule's peak; if unset, one to suit the optimizer
  double momentum = 0;  ///< for SGD
  std::optional<double> weight_decay{};  ///< if unset, 0.01 for AdamW and otherwise 0
  Schedule schedule = Schedule::one_cycle;
  /// The share of each class to hold out, if the data has no validation split of its own.
  double validation_split = 0.1;
  bool shuffle = true;
  std::uint64_t seed = 0;  ///< for the hold-out, the order of the images, and dropout
  DeviceOptions device{};

  std::function<void(const TrainStart&)> on_start{};
  std::function<void(const TrainProgress&)> on_step{};
  std::function<void(const EpochResult&)> on_epoch{};
};

struct TrainResult {
  DeviceInfo device;
  std::vector<EpochResult> epochs;
  std::optional<Metrics> test;  ///< if the data has a test split
  /// If Model::needs_mc_dropout, what it achieves with it, on the test or the validation images.
  std::optional<Evaluation> mc_dropout{};
};

/// Trains `model` on from the weights it has. If this throws, as it does when the loss stops being
/// finite, the model holds the weights of the last epoch that was passed to on_epoch.
TrainResult train(Model& model, const Dataset& data, const TrainOptions& options = {});

}  // namespace convlet
