#pragma once

#include <string>
#include <vector>

#include "app/datasets/load/inputs.h"
#include "app/inference/sampler.h"

namespace convlet {

/// It keeps a reference to the images.
SampleFeed feed_of(const NamedImages& block);

PredictResult predict(Sampler& sampler, const ImageView& images, const PredictionSink& sink);
PredictResult predict(Sampler& sampler, const Dataset::Impl& data, const PredictionSink& sink);
PredictResult predict_inputs(Sampler& sampler, const Inputs& inputs, const PredictionSink& sink);

/// Reads the inputs a block at a time, prepares them as the options say, and warns of any that are
/// unlike the training images.
void read_for_model(const ModelState& model, const Inputs& inputs, const PredictOptions& options,
                    const std::function<void(NamedImages&)>& visit);

}  // namespace convlet
