#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "runtime/plan/plan.h"

namespace convlet {

/// The size of each region when two plans share it: the larger of their sizes.
RegionBytes shared(RegionBytes a, const RegionBytes& b);

std::size_t total(const RegionBytes& bytes);

/// One block of device memory for each region, and the place where plans run. Plans that run in
/// the same Memory share their weights and take turns in the arena.
class Memory {
 public:
  Memory(Device& device, const RegionBytes& bytes);

  /// Runs each kernel once, so that one which cannot run fails now, and has the device record the
  /// plan for replay. Leaves all regions zero. The plan must then live as long as this does.
  void dry_run(const Plan& plan);

  /// Whether the device could record all that dry_run() has tried.
  bool has_recorded_all() const {
    return std::ranges::all_of(recordings_,
                               [](const auto& entry) { return entry.second != nullptr; });
  }

  /// Fills the arena with NaN, which exposes a kernel that reads uninitialized memory.
  void poison_arena();
  void clear() const;
  void clear(Region region) const { device_.clear(at({region}), bytes_[static_cast<int>(region)]); }

  /// Up to three plans in turn, which a GPU replays as one graph.
  void run_as_one(std::span<const Plan* const> plans) const;
  void run(const Plan& plan, std::span<const Step> steps) const;
  void run(const Plan& plan) const {
    run(plan, plan.once());
    run(plan, plan.repeated());
  }

  /// These copy to and from a region, from its element `first` on. Floats are converted to the
  /// device's reals.
  void write_bytes(Region region, std::span<const std::byte> bytes, std::size_t first = 0);
  void write(Region region, std::span<const float> values, std::size_t first = 0);
  void read(Region region, std::span<float> values, std::size_t first = 0) const;
  void write(const StepState& state);
  /// See Device::make_peek. The device's reals must be floats.
  void peek(Region region, std::span<float> values) const;

  /// In elements of DType::real.
  std::size_t size(Region region) const {
    return bytes_[static_cast<int>(region)] / device_.real_bytes();
  }

  /// For the rows of a table: the value that replaces a missing number in each input.
  std::vector<float> stand_ins;

  /// For a GPU. It is slower, but a failure then names its kernel.
  bool waits_for_each_kernel = false;

  /// If set, each step is waited for, and its seconds are added here.
  std::map<const Step*, double>* profile = nullptr;

  std::byte* at(Address address) const {
    return blocks_[static_cast<int>(address.region)].get() + address.offset;
  }

 private:
  Buffers buffers_of(const Plan& plan, const Step& step) const;
  using FirstSteps = std::array<const Step*, 3>;

  /// Records the kernels the first time, if the device can.
  void replay(const FirstSteps& key, const std::function<void()>& kernels) const;
  void run_one_by_one(const Plan& plan, std::span<const Step> steps) const;
  void launch(const Plan& plan, std::span<const Step> steps) const;
  /// These two take the steps of one Step::together.
  void run_together(const Plan& plan, std::span<const Step> steps, std::span<double> seconds) const;
  void run_profiled(const Plan& plan, std::span<const Step> steps) const;
  void pack(const Plan& plan, const Step& step) const;
  void check_fits(Region region, std::size_t bytes) const;

  Device& device_;
  RegionBytes bytes_;
  mutable Device::Peek peek_;  // before the blocks, whose release waits for its last copy
  std::array<Device::Block, region_count> blocks_;
  mutable std::map<FirstSteps, std::function<void()>> recordings_;
  mutable const Plan* packed_for_ = nullptr;  // whose weights Region::packed holds
};

}  // namespace convlet
