#pragma once

#include "convlet/evaluate.h"
#include "model/inference/outcomes.h"
#include "model/inference/sampler.h"
#include "model/inference/splits.h"

namespace convlet {

Evaluation evaluate(const Ensemble& models, const Dataset::Impl& data,
                    const PredictOptions& options, const EvaluateOptions& extras);

/// For training, which knows its samples already. The result has an evaluation.
Outcomes outcomes_of(const ModelState& model, const Dataset::Impl& data, Split split,
                     const Selection& samples, const PredictOptions& options);

}  // namespace convlet
