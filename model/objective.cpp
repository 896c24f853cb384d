#include "model/objective.h"

#include "layers/catalog.h"
#include "runtime/graph/rewrite.h"

namespace convlet {

void Objective::finish(Network& network, int whole_batch, bool rewrite) const {
  Graph& graph = network.graph;
  if (rewrite) pool_before_relu(graph);
  if (network.mode != Mode::train) {
    graph.current_layer = "output";
    return graph.place(link(graph, network.outputs), {Region::results});
  }

  graph.current_layer = "loss";
  const Value sums = graph.emit(op::SumRows{}, {loss().forward(graph, network.outputs)});
  const Value totals = graph.input(sums.type, {Region::results});
  graph.place(graph.emit(op::Add{}, {totals, sums}), graph.location(totals));

  graph.current_phase = Phase::backward;
  const Value gradient = loss().backward(graph, network.outputs, 1.0 / whole_batch);
  Backward::differentiate(graph, network.outputs, gradient, backward_any);
}

BatchTargets class_targets(std::span<const std::int32_t> labels, std::span<const double> weights,
                           double smoothing) {
  double mean_weight = 0;  // PyTorch divides by the sum of the labels' weights
  for (const std::int32_t label : labels) mean_weight += weights[label];
  mean_weight /= static_cast<double>(labels.size());

  const int classes = static_cast<int>(weights.size());
  BatchTargets targets{{}, {labels.begin(), labels.end()}};
  targets.rows.reserve(labels.size() * classes);
  for (const std::int32_t label : labels)
    for (int c = 0; c < classes; ++c)
      targets.rows.push_back(static_cast<float>(
          weights[c] / mean_weight * ((c == label ? 1 - smoothing : 0) + smoothing / classes)));
  return targets;
}

}  // namespace convlet
