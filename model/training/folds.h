// Cross-validation: each image is judged by a model that was trained on the others.
#pragma once

#include <functional>
#include <optional>

#include "convlet/train.h"
#include "model/model_state.h"

namespace convlet {

/// One fold's images, with their labels as the model numbers its classes.
struct JudgedFold {
  const Selection& images;
  std::span<const int> labels;
  std::span<const Prediction> predictions;
};

/// Trains a copy of the model for each of the first `used` of options.folds. `images` are some of
/// the data's. Returns where that ran.
DeviceInfo cross_validate(const ModelState& model, const Dataset::Impl& data,
                          const Selection& images, const TrainOptions& options, int used,
                          const std::function<void(const JudgedFold&)>& visit);

/// Of the training split. None unless options.folds asks for it.
std::optional<FoldMetrics> measure_folds(const ModelState& model, const Dataset::Impl& data,
                                         const TrainOptions& options, double temperature = 1);

}  // namespace convlet
