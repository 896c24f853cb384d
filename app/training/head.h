// Transfer learning in two stages: a linear head is fitted to the backbone's cached features, and
// then the whole network is fine-tuned if that is worthwhile.
#pragma once

#include "app/training/folds.h"

namespace convlet {

/// The backbone's features as a data set, and the device that computed them.
struct BackboneFeatures {
  Dataset::Impl data;
  DeviceInfo device;
  double seconds_per_image = 0;
};
BackboneFeatures backbone_features(const ModelState& model, const Dataset::Impl& data,
                                   const TrainOptions& options);

/// The model must come from create_on_backbone. The features are computed unless `shared` has them.
/// Cross-validation covers only the head.
TrainResult train_head_first(ModelState& model, const Partition& partition,
                             const TrainOptions& options, std::optional<BackboneFeatures>& shared,
                             MeasuredFolds& folds);

/// A logistic or linear regression with dropout on standardized features, before it is trained.
struct LinearHead {
  /// Chooses the weight decay and the temperature by cross-validation on the training samples.
  LinearHead(const Dataset::Impl& features, const Partition& partition, TrainOptions asked);

  ModelState model;
  TrainOptions options;
  /// Corrects the underconfidence that weight decay causes.
  double temperature = 1;
};

}  // namespace convlet
