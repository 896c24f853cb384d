#include "model/objectives/objective.h"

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

}  // namespace convlet
