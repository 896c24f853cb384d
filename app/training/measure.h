// The metrics at the end of a run.
#pragma once

#include <functional>

#include "app/analysis/outcomes.h"
#include "app/training/partition.h"

namespace convlet {

using OutcomesOf = std::function<Outcomes(Split split, const Selection& samples)>;

/// Fills the result's `test`, `summary`, `evaluation` and `leakage`, from the test samples or else
/// the validation samples.
void measure(const ModelState& model, const Partition& partition, const TrainOptions& options,
             const OutcomesOf& outcomes_of, TrainResult& result);

/// The same for an ensemble as a whole, for whole images after training on crops, and with MC
/// dropout for a model that needs it. Does nothing for other models, which their run has measured.
void measure_with_passes(const ModelState& model, const Partition& partition,
                         const TrainOptions& options, TrainResult& result);

/// The options with which a training run predicts.
PredictOptions for_testing(const TrainOptions& options, std::optional<int> mc_samples);

}  // namespace convlet
