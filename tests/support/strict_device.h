#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "runtime/plan/device.h"

namespace convlet::test {

/// Wraps a host device. It offers only the candidate of a given rank, and runs it on buffers of its
/// own that are full of NaN, to catch a kernel that reads what nobody wrote or writes past an end.
class StrictDevice final : public HostDevice {
 public:
  StrictDevice(Device& inner, std::size_t rank) : inner_(inner), rank_(rank) {}

  std::set<std::string> ran;  // "op: kernel"

  std::string name() const override { return inner_.name(); }
  std::string detail() const override { return inner_.detail(); }

  std::vector<Kernel> candidates(const Problem& problem) override {
    std::vector<Kernel> kernels = inner_.candidates(problem);
    if (kernels.empty()) return {};
    const Kernel kernel = kernels[std::min(rank_, kernels.size() - 1)];
    return {{kernel.name, kernel.workspace_bytes,
             [this, problem, kernel](const Buffers& buffers) { run(problem, kernel, buffers); }}};
  }

 private:
  static constexpr std::byte poison{0xFF};

  void run(const Problem& problem, const Kernel& kernel, const Buffers& buffers) {
    const std::string label = convlet::name(problem) + ": " + kernel.name;
    ran.insert(label);
    std::vector<std::pair<Block, std::size_t>> blocks;
    const auto fresh = [&](std::size_t size) {
      return std::memset(blocks.emplace_back(allocate(size), size).first.get(), 0xFF,
                         size + slack_bytes);
    };
    Buffers own{.workspace = fresh(kernel.workspace_bytes)};
    for (std::size_t i = 0; i < problem.inputs.size(); ++i)
      own.inputs[i] =
          std::memcpy(fresh(bytes(problem.inputs[i])), buffers.inputs[i], bytes(problem.inputs[i]));
    for (std::size_t i = 0; i < problem.outputs.size(); ++i)
      own.outputs[i] = fresh(bytes(problem.outputs[i]));

    kernel.run(own);

    for (const auto& [block, size] : blocks)
      EXPECT_EQ(std::count(block.get() + size, block.get() + size + slack_bytes, poison),
                slack_bytes)
          << label << " wrote past the end of a buffer";
    for (std::size_t i = 0; i < problem.outputs.size(); ++i)
      std::memcpy(buffers.outputs[i], own.outputs[i], bytes(problem.outputs[i]));
  }

  Device& inner_;
  std::size_t rank_;
};

}  // namespace convlet::test
