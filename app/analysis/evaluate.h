#pragma once

#include "app/analysis/outcomes.h"
#include "app/analysis/splits.h"
#include "app/inference/sampler.h"
#include "convlet/evaluate.h"

namespace convlet {

Evaluation evaluate(const Ensemble& models, const Dataset::Impl& data,
                    const PredictOptions& options, const EvaluateOptions& extras);

/// Evaluates samples that training has chosen. Outcomes::evaluation is always set.
Outcomes outcomes_of(const ModelState& model, const Dataset::Impl& data, Split split,
                     const Selection& samples, const PredictOptions& options);

}  // namespace convlet
