#pragma once

#include <span>

#include "runtime/cpu/thread_pool.h"
#include "runtime/plan/plan.h"

namespace convlet::cpu {

/// See Cores::run_chain.
void run_chain(std::span<const Step> steps, std::span<const Buffers> wholes, ThreadPool& pool,
               std::span<double> seconds);

}  // namespace convlet::cpu
