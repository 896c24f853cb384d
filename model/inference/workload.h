#pragma once

#include "model/batches.h"
#include "model/model_state.h"
#include "runtime/engine/ladder.h"

namespace convlet {

/// It keeps a reference to the model.
Workload inference_workload(const Model::Impl& model, Mode mode, DType pixels, int count,
                            int batch_size);

/// Runs the model over the feed: options.mc_samples passes over each batch before the next, or one
/// pass with dropout off. The batches may be smaller than was asked for, if memory is short.
void run_passes(const Model::Impl& model, const Feed& feed, const PredictOptions& options,
                OpenDevice& device, const PassVisitor& visit);

}  // namespace convlet
