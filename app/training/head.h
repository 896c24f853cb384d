// Training a pretrained base in two stages: a linear head on its features, which are computed once,
// and then all of it where that pays.
#pragma once

#include "app/training/folds.h"

namespace convlet {

/// What the base makes of the images, as data of its own, and where that was computed.
struct BaseFeatures {
  Dataset::Impl data;
  DeviceInfo device;
  double seconds_per_image = 0;
};
BaseFeatures base_features(const ModelState& model, const Dataset::Impl& data,
                           const TrainOptions& options);

/// The model is one from create_on_base. The features are computed unless they are there already.
/// Any folds are the head's.
TrainResult train_head_first(ModelState& model, const Partition& partition,
                             const TrainOptions& options, std::optional<BaseFeatures>& shared,
                             MeasuredFolds& folds);

/// A logistic or linear regression with dropout on standardized features, before it is trained.
struct LinearHead {
  /// Chooses the weight decay and the temperature by cross-validation on the training samples.
  LinearHead(const Dataset::Impl& features, const Partition& partition, TrainOptions asked);

  ModelState model;
  TrainOptions options;
  /// Weight decay makes the head less sure than it should be, which this undoes.
  double temperature = 1;
};

}  // namespace convlet
