#include "app/training/precise_batchnorm.h"

#include <cmath>

namespace convlet {
namespace {

/// A statistic that each step updates as kept · old + (1 − kept) · the batch's.
struct RunningAverage {
  int offset;
  int size;
  double kept;
};

std::vector<RunningAverage> running_averages(const NetworkState& model) {
  const Graph graph = build_network(model.architecture, Mode::train, 2).graph;
  std::vector<RunningAverage> averages;
  for (const Node& node : graph.nodes) {
    const auto* blend = std::get_if<op::Add>(&node.op);
    const Location at = graph.location(node.outputs[0]);
    if (blend != nullptr && at.region == Region::statistics && blend->a_scale < 1)
      averages.push_back({at.offset, node.outputs[0].type.size(), blend->a_scale});
  }
  return averages;
}

}  // namespace

// From 0, n passes leave (1 − keptⁿ) times a weighted mean of their statistics.
void measure_batchnorm(const NetworkState& model, Memory& memory,
                       const std::function<int()>& run_batches) {
  const std::vector<RunningAverage> averages = running_averages(model);
  if (averages.empty()) return;
  for (const auto& [offset, size, kept] : averages)
    memory.write(Region::statistics, std::vector<float>(size), offset);
  const int passes = run_batches();
  for (const auto& [offset, size, kept] : averages) {
    std::vector<float> values(size);
    memory.read(Region::statistics, values, offset);
    for (float& value : values) value /= static_cast<float>(1 - std::pow(kept, passes));
    memory.write(Region::statistics, values, offset);
  }
}

}  // namespace convlet
