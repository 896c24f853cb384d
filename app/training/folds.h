// Cross-validation: each image is judged by a model that was trained on the others.
#pragma once

#include <functional>
#include <optional>

#include "app/analysis/sampler.h"
#include "app/analysis/splits.h"
#include "app/training/partition.h"

namespace convlet {

constexpr int usual_folds = 5;

/// The images of one fold or of several, with what they are and what they were taken for.
struct JudgedFold {
  std::vector<int> images{};
  Answers answers{};
  std::vector<Prediction> predictions{};

  void append(const JudgedFold& other);
  Assessment assessment() const;
  /// To compare recipes by. Numbers go by their errors, as their noise is fitted later.
  double loss() const;
};

/// Is given a fold's results, and its model for any further predictions.
using FoldVisitor = std::function<void(const JudgedFold&, Sampler&)>;

/// Cuts the partition's unseen training samples into options.folds, and for each of the first
/// `used` trains a copy of the model on all other training samples. Returns where that ran.
DeviceInfo cross_validate(const ModelState& model, const Dataset::Impl& data,
                          const Partition& partition, const TrainOptions& options, int used,
                          const FoldVisitor& visit);
/// The results of those folds, together.
JudgedFold judge_folds(const ModelState& model, const Dataset::Impl& data,
                       const Partition& partition, const TrainOptions& options, int used);

struct MeasuredFolds {
  std::optional<FoldMetrics> metrics{};  // only if options.folds asks for them
  /// The predictions for `calibrate`. For regression also the noise, which few held-out samples
  /// cannot tell.
  Fitted fitted{};
  Assessment pooled{};         // for regression
  std::vector<int> images{};   // all that were judged
  std::vector<float> right{};  // for classes: 1 or 0 for each of those
};

MeasuredFolds measure_folds(const ModelState& model, const Dataset::Impl& data,
                            const Partition& partition, const TrainOptions& options,
                            double temperature = 1);

}  // namespace convlet
