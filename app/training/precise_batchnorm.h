// Batch norm's running statistics start at a mean of 0 and a variance of 1, and take dozens of
// steps to forget that. Until then a model that has learnt may predict no better than chance.
// Precise batch norm (Wu and Johnson, 2021) measures them again, with the weights held still.
#pragma once

#include <functional>

#include "model/network_state.h"

namespace convlet {

/// Replaces the statistics in `memory`. `run_batches` runs the network in training mode with no
/// update, and returns the number of forward passes.
void measure_batchnorm(const NetworkState& model, Memory& memory,
                       const std::function<int()>& run_batches);

}  // namespace convlet
