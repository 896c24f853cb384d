// A plan is a graph made ready for one device: a flat list of kernels, with every byte placed.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "convlet/core/graph.h"
#include "runtime/plan/device.h"
#include "runtime/plan/interval.h"

namespace convlet {

struct Chain;

struct Step {
  Problem problem;
  std::vector<int> inputs;  // ids of values
  std::vector<int> outputs;
  std::string layer;
  Phase phase;
  Kernel kernel{};
  std::vector<Kernel> passed_over{};  // better ones, whose workspace was too large
  std::size_t workspace_offset = 0;   // in the arena
  std::size_t packed_offset = 0;
  /// The steps that run as one with it, itself included: a CPU's chain, or a GPU's launch.
  Interval together{};
  Joins joined = Joins::never;  // how those share a launch
  /// The chain that the step is in, if any. The chain holds the kernels that run, and its first
  /// step holds the workspace.
  std::shared_ptr<const Chain> chain{};
};

struct Address {
  Region region = Region::arena;
  std::size_t offset = 0;  // in bytes
};

using RegionBytes = std::array<std::size_t, region_count>;

struct Plan {
  std::vector<Step> steps;
  /// Steps from this one on depend on a mask of MC dropout. The others need to run only once.
  std::size_t first_repeated = 0;
  std::vector<Address> addresses;  // by id of value
  RegionBytes region_bytes{};

  std::span<const Step> once() const { return std::span(steps).first(first_repeated); }
  std::span<const Step> repeated() const { return std::span(steps).subspan(first_repeated); }
};

struct PlanOptions {
  std::size_t workspace_limit = std::numeric_limits<std::size_t>::max();
  bool fuse = true;
  bool constant_weights = false;  // nothing but Memory::write changes them
  std::set<std::string> avoid{};  // ids of failed kernels, alone or followed by shapes_of()
  /// May put a step's kernels in another order than the device did.
  std::function<void(const Problem&, std::vector<Kernel>&)> rank{};
  /// How many floats a chain assumes will stay in a core's cache.
  int cache_floats = 200'000;
  /// Forms chains even where they are slower, so that small tests have them.
  bool longest_chains = false;
};

/// The arithmetic of what a plan would run once, and of what it would run in every pass.
struct GraphFlops {
  double once = 0;
  double repeated = 0;

  double with_passes(int passes) const { return once + passes * repeated; }
};
GraphFlops flops(const Graph& graph);

/// The plan's kernels refer to `device`, which must outlive it.
Plan make_plan(const Graph& graph, Device& device, const PlanOptions& options = {});

}  // namespace convlet
