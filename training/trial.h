// Runs a few layers once on made-up numbers, so that devices can be compared with the reference.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convlet/tensor.h"
#include "layers/network.h"
#include "runtime/plan/memory.h"

namespace convlet {

/// The layers are followed by `flatten dense`.
struct TrialCase {
  const char* name;
  ImageShape shape;
  int batch_size;
  const char* layers;
};

/// A case, planned and loaded with weights, images and labels that depend on nothing else.
class Trial {
 public:
  Trial(const TrialCase& layers, Mode mode, Device& device, const PlanOptions& options = {});

  /// Runs the plan, then two steps of each optimizer if it is training. Returns all that they
  /// wrote, a tensor at a time.
  std::vector<std::pair<std::string, std::vector<float>>> outcome();

  Network network;
  std::vector<Plan> plans;  // the network's, then the optimizers'
  Memory memory;
};

/// Says where an outcome differs from the reference's by more than rounding. Empty if nowhere.
std::string disagreement(Trial& trial, Trial& reference);

}  // namespace convlet
