// Cross-validation: each image is judged by a model that was trained on the others.
#pragma once

#include <functional>
#include <optional>

#include "convlet/train.h"
#include "model/inference/splits.h"

namespace convlet {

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

/// The same recipe, with nothing written or told.
TrainOptions silent(TrainOptions options);

/// Trains a copy of the model for each of the first `used` of options.folds. `images` are some of
/// the data's. Returns where that ran.
DeviceInfo cross_validate(const ModelState& model, const Dataset::Impl& data,
                          const Selection& images, const TrainOptions& options, int used,
                          const std::function<void(const JudgedFold&)>& visit);

struct MeasuredFolds {
  std::optional<FoldMetrics> metrics{};
  /// For regression: with few or no samples held out, only the folds' errors can tell them.
  std::vector<NoiseFit> noise_fits{};
};

/// Of the training split. There are no metrics unless options.folds asks for them.
MeasuredFolds measure_folds(const ModelState& model, const Dataset::Impl& data,
                            const TrainOptions& options, double temperature = 1);

}  // namespace convlet
