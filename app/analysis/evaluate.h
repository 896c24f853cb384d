#pragma once

#include "app/analysis/outcomes.h"
#include "app/analysis/sampler.h"
#include "app/analysis/splits.h"
#include "convlet/evaluate.h"

namespace convlet {

Evaluation evaluate(const Ensemble& models, const Dataset::Impl& data,
                    const PredictOptions& options, const EvaluateOptions& extras);

/// For training, which knows its samples already. The result has an evaluation.
Outcomes outcomes_of(const ModelState& model, const Dataset::Impl& data, Split split,
                     const Selection& samples, const PredictOptions& options);

}  // namespace convlet
