#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "convlet/core/op.h"
#include "convlet/core/tensor_type.h"

namespace convlet {

/// The blocks of device memory. Only the arena's values are gone when a plan has run.
enum class Region : std::uint8_t {
  arena,
  parameters,
  packed,        // constant weights, in the layout that one plan's kernels read
  gradients,     // laid out as the parameters are
  gradient_sum,  // over the micro-batches of a batch that is too large to run whole
  statistics,    // weights with no gradient: running means and variances, and frozen layers
  optimizer,
  normalization,  // each channel's mean, and then each one's deviation
  data,           // every training image, if they stay on the device
  indices,        // of the images in `data` that make the batch
  images,
  labels,
  targets,
  features,  // of an earlier layer, beside the results
  tallies,   // of the passes of MC dropout
  step,      // one StepState
  results,   // probabilities, or the running sums of loss and right answers
};
constexpr int region_count = static_cast<int>(Region::results) + 1;

/// Where a value lives. The planner fills in the offsets of the arena.
struct Location {
  Region region = Region::arena;
  int offset = 0;  // in elements
};

/// A tensor in a graph. It is written once, by at most one node, and its id is never reused.
struct Value {
  int id = -1;
  TensorType type;
};

/// The part of a step of training. Outside training, all is forward.
enum class Phase : std::uint8_t { forward, backward, update };

class Backward;

/// A gradient rule for several nodes together, which takes the place of their own rules.
struct OwnGradient {
  std::vector<Value> inputs;  // what the rule sees as Backward::inputs
  std::function<void(Backward& g, const Value& dy)> rule;
};

struct Node {
  Op op;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::string layer;  // for people: which layer of the model this belongs to
  Phase phase;
  std::shared_ptr<const OwnGradient> own_gradient{};  // on the last of the nodes that it is for
};

/// Nodes in an order in which they can run. The planner drops a node unless a value outside the
/// arena depends on it. To update in place, give a node's output the location of one of its inputs.
class Graph {
 public:
  std::vector<Node> nodes;
  // For the nodes that are emitted next.
  std::string current_layer;
  Phase current_phase = Phase::forward;

  /// A value that no node computes.
  Value input(const TensorType& type, Location location);
  Value step_state();

  /// Appends a node, whose op infers the types of its outputs.
  std::vector<Value> emit_many(const Op& op, std::vector<Value> inputs);
  /// The same, for the first output.
  Value emit(const Op& op, std::vector<Value> inputs) {
    return emit_many(op, std::move(inputs))[0];
  }

  void place(const Value& value, Location location) { locations_[value.id] = location; }
  /// Emits a copy of the value at that location. The value itself stays where it is.
  void copy_to(const Value& value, Location location) {
    place(emit(op::Add{1, 0}, {value, value}), location);
  }
  Location location(const Value& value) const { return locations_[value.id]; }
  const std::vector<Location>& locations() const { return locations_; }
  bool has(const Value& value) const { return value.id >= 0 && value.id < value_count(); }
  int value_count() const { return static_cast<int>(locations_.size()); }

 private:
  std::vector<Location> locations_;
};

}  // namespace convlet
