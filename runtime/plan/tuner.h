#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "runtime/plan/device.h"

namespace convlet {

struct TunerOptions {
  std::size_t workspace_limit = 0;
  /// The rounding error that is allowed, relative to an output's largest magnitude.
  float tolerance = 1e-3F;
  /// Called before kernels are run, and so not if all their times are remembered.
  std::function<void()> on_measuring{};
};

/// Runs the kernels whose workspace fits on random inputs, and puts them in the order of their
/// times, fastest first. Those whose results are wrong are removed, and their ids returned. Both
/// findings are remembered from run to run. A library's kernel that could not be checked is removed
/// too.
std::vector<std::string> rank_by_time(const Problem& problem, std::vector<Kernel>& kernels,
                                      Device& device, const TunerOptions& options);

/// For a plan that is not worth tuning: puts Convlet's own kernels first, since a library's must be
/// checked before use. False if no quick one of them fits.
bool rank_without_timing(std::vector<Kernel>& kernels, std::size_t workspace_limit);

}  // namespace convlet
