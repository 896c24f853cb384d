#pragma once

#include <string>
#include <vector>

#include "model/inference/sampler.h"

namespace convlet {

PredictResult predict(Sampler& sampler, const ImageView& images, const PredictionSink& sink);
PredictResult predict(Sampler& sampler, const Dataset::Impl& data, const PredictionSink& sink);
PredictResult predict_files(Sampler& sampler, const std::vector<std::string>& inputs,
                            const PredictionSink& sink);

}  // namespace convlet
