#pragma once

#include <utility>
#include <vector>

#include "convlet/explain.h"
#include "model/network_state.h"
#include "runtime/engine/fit.h"

namespace convlet {

inline const char* name_of(Phase phase) {
  return std::array{"forward", "backward", "update"}.at(static_cast<std::size_t>(phase));
}

Explanation explain(const NetworkState& model, DType pixels, const ExplainOptions& options);

/// As SVG: a row for each step, with arcs to the steps it reads from, and the arena beside it.
std::string draw_plan(const Plan& plan, const Device& device);

/// The steps of a whole micro-batch of a batch, in the order that they run.
std::vector<std::pair<const Step*, ExplainedStep>> explain_steps(const Fit& fit,
                                                                 const Device& device);

}  // namespace convlet
