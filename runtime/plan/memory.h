#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/plan/plan.h"

namespace convlet {

/// The size of each region when two plans share it: the more that either needs.
RegionBytes shared(RegionBytes a, const RegionBytes& b);

/// One block of device memory for each region, and the place where plans run. Plans that run in
/// the same Memory share their weights and take turns in the arena.
class Memory {
 public:
  Memory(Device& device, const RegionBytes& bytes);

  void run(const Plan& plan, std::span<const Step> steps) const;
  void run(const Plan& plan) const { run(plan, plan.steps); }

  /// These copy to and from the start of a region. Floats are converted to the device's reals.
  void write_bytes(Region region, std::span<const std::byte> bytes);
  void write(Region region, std::span<const float> values);
  void read(Region region, std::span<float> values) const;
  void write(const StepState& state);

  std::byte* at(Address address) const {
    return blocks_[static_cast<int>(address.region)].get() + address.offset;
  }

 private:
  void check_fits(Region region, std::size_t bytes) const;

  Device& device_;
  RegionBytes bytes_;
  std::array<Device::Block, region_count> blocks_;
};

}  // namespace convlet
