// Muon (Jordan et al., 2024): SGD with momentum, whose step for a matrix is made nearly orthogonal.
// Directions in which the gradient is small then learn as fast as the others.
#pragma once

#include "convlet/core/network.h"

namespace convlet {

/// Updates one weight, seen as a matrix with a row for each filter or unit. Its velocity is in the
/// optimizer's first buffer. This is PyTorch's
/// Muon(momentum=0.8, ns_steps=3, adjust_lr_fn="match_rms_adamw"), in float32.
void emit_muon_step(Graph& graph, const Weight& weight, Region gradients, double weight_decay);

}  // namespace convlet
