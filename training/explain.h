#pragma once

#include <utility>
#include <vector>

#include "convlet/explain.h"
#include "training/fit.h"

namespace convlet {

/// The steps of a whole piece of a batch, in the order that they run.
std::vector<std::pair<const Step*, ExplainedStep>> explain_steps(const Fit& fit,
                                                                 const Device& device);

}  // namespace convlet
