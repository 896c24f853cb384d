#pragma once

#include <string>

#include "runtime/engine/fit.h"

namespace convlet {

/// Times a training step on the card and on the CPU, and says so if the CPU is clearly faster.
/// Otherwise the result is empty. The answer is remembered, so that a run repeats on one device.
std::string why_cpu_is_better(const Workload& workload, const Engine& on_card, OpenDevice& open);

}  // namespace convlet
