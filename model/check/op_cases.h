// One table of single ops on odd shapes, for agreement between devices, finite differences and the
// self-test. A new op needs a row. layer_cases.h tries ops together, and so tries fusion.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/plan/memory.h"

namespace convlet {

struct OpInput {
  enum Fill : std::uint8_t {
    learnt,    // from −4 to 4, and it gets a gradient if the op has a rule for that
    positive,  // from 0.2 to 1.5
    index,     // 0, 1 or 2
    mask,      // −1, 0, 1 or 2
    some_nan,  // every seventh of what is otherwise positive
    pixels,
    step_state,
  };

  TensorType type;
  Fill fill = learnt;
};

struct OpCase {
  Op op;
  std::vector<OpInput> inputs;
  bool has_gradient = false;
};

const std::vector<OpCase>& op_cases();

/// Gather and Tally keep images and results on a GPU. The CPU has no kernels for them.
bool is_only_for_gpus(const Op& op);

/// A case, planned and loaded with numbers that depend on nothing else. With a gradient, the loss
/// is the dot product of the first output with the first values in Region::statistics.
class OpTrial {
 public:
  OpTrial(const OpCase& row, Device& device, const PlanOptions& options = {});

  /// Runs it. Returns its outputs, and then the gradient of each learnt input.
  std::vector<std::vector<float>> outcome() const;

  Graph graph;
  std::vector<Value> inputs;
  std::vector<Value> results;
  Plan plan;
  Memory memory;

 private:
  Plan build(const OpCase& row, Device& device, const PlanOptions& options);
};

/// Where a device's kernel number `rank` differs from the reference. Empty if nowhere.
std::string op_disagreement(const OpCase& row, Device& device, std::size_t rank, float slack = 1);

}  // namespace convlet
