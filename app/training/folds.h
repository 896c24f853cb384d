// K-fold cross-validation.
#pragma once

#include <functional>
#include <optional>

#include "app/analysis/splits.h"
#include "app/inference/sampler.h"
#include "app/training/partition.h"

namespace convlet {

constexpr int usual_folds = 5;

/// The samples of one or more folds, with their ground truth and predictions.
struct JudgedFold {
  std::vector<int> images{};
  Answers answers{};
  std::vector<Prediction> predictions{};
  ObjectiveKind objective{};

  /// All the folds as one, or all except `left_out`.
  static JudgedFold joined(std::span<const JudgedFold> folds, const JudgedFold* left_out = nullptr);
  Assessment assessment() const;
  /// TaskTraining::search_loss for these predictions.
  double loss() const;
};

/// Receives a fold's results, and a sampler of its model for further predictions.
using FoldVisitor = std::function<void(const JudgedFold&, Sampler&)>;

/// Cuts the partition's unseen training samples into options.folds, and for each of the first
/// `used` trains a copy of the model on all other training samples. Returns the device that was
/// used.
DeviceInfo cross_validate(const ModelState& model, const Dataset::Impl& data,
                          const Partition& partition, const TrainOptions& options, int used,
                          const FoldVisitor& visit);
/// The results of those folds.
std::vector<JudgedFold> judge_folds(const ModelState& model, const Dataset::Impl& data,
                                    const Partition& partition, const TrainOptions& options,
                                    int used);

struct MeasuredFolds {
  std::optional<FoldMetrics> metrics{};  // only if options.folds asks for them
  /// The out-of-fold predictions for `calibrate`, and whatever TaskTraining::fit_to_folds adds.
  Fitted fitted{};
  Assessment pooled{};                  // of all folds together, if the task needs it
  std::vector<int> images{};            // all that were judged
  std::vector<float> right{};           // if TargetFormat::is_class_index: 1 or 0 for each of those
  std::optional<double> temperature{};  // if options.fit_temperature asks for one
};

MeasuredFolds measure_folds(const ModelState& model, const Dataset::Impl& data,
                            const Partition& partition, const TrainOptions& options,
                            double temperature = 1);

}  // namespace convlet
