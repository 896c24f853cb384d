#pragma once

#include "convlet/evaluate.h"
#include "model/inference/sampler.h"

namespace convlet {

Evaluation evaluate(const Ensemble& models, const Dataset::Impl& data,
                    const PredictOptions& options, const EvaluateOptions& extras);

}  // namespace convlet
