#include "model/objective.h"

#include <utility>

#include "layers/catalog.h"
#include "runtime/graph/rewrite.h"
#include "runtime/system/fail.h"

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

BatchTargets pixel_targets(std::vector<std::int32_t> labels, int samples,
                           std::span<const double> class_weights) {
  const int classes = static_cast<int>(class_weights.size());
  double total_weight = 0, counted = 0;
  for (std::size_t first = 0, end = 0; first < labels.size(); first = end) {
    const std::int32_t label = labels[first];  // masks have long runs of one label
    while (end < labels.size() && labels[end] == label) ++end;
    if (label == -1) continue;
    if (label < 0 || label >= classes)
      fail("a pixel has the label {}, but there are {} classes", label, classes);
    total_weight += class_weights[label] * static_cast<double>(end - first);
    counted += static_cast<double>(end - first);
  }

  const auto share = [&](double part, double whole) {
    return static_cast<float>(whole > 0 ? samples * part / whole : 0);
  };
  BatchTargets targets{{}, std::move(labels)};
  for (int sample = 0; sample < samples; ++sample) {
    for (const double weight : class_weights) targets.rows.push_back(share(weight, total_weight));
    targets.rows.push_back(share(1, counted));
  }
  return targets;
}

}  // namespace convlet
