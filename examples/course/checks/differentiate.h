// The check of differentiate. It runs the graph that was built, so any order of nodes is accepted.
#pragma once

#include "numbers.h"

namespace exercise {

/// An object, so that it hides the runtime's function from argument-dependent lookup.
inline constexpr auto input_gradient = [](Graph& graph, Value y, int k, Value dy) {
  if (dy == none)
    checks::fail("you asked node ", y, " to pass on a gradient that it does not have. Visit the ",
                 "nodes from last to first, and skip those whose gradient is none.");
  if (k < 0 || k >= std::ssize(graph[y].inputs))
    checks::fail("node ", y, " has no input ", k, ". k is a position in the list of its inputs.");
  if (!graph[graph[y].inputs[k]].needs_gradient)
    checks::fail("you computed a gradient for value ", graph[y].inputs[k],
                 ", which needs none. Look at needs_gradient.");
  return tiny::input_gradient(graph, y, k, dy);
};

}  // namespace exercise

namespace checks {

using Differentiate = std::vector<tiny::Value>(tiny::Graph&, tiny::Value, tiny::Value);

/// The number of each value's gradient, or NaN if it has none. Values 0 to 2 are x, w and dy.
inline Floats gradients_by(Differentiate* function, tiny::Graph graph, tiny::Value y,
                           std::size_t capacity) {
  const int count = static_cast<int>(graph.size());
  graph.reserve(capacity);
  const std::vector<tiny::Value> gradients = function(graph, y, 2);
  if (std::ssize(gradients) < count)
    fail("you returned ", gradients.size(), " entries. Each of the ", count, " values needs one.");
  if (gradients[0] != tiny::none)
    fail("value 0 is an input, and should have no gradient. Start every entry at none.");
  for (tiny::Value v = count; v < std::ssize(graph); ++v)
    if (const tiny::Node& sum = graph[v];
        sum.is(tiny::add) && sum.shape.size() != graph[sum.inputs[0]].shape.size())
      fail("a sum of gradients must have the shape of the value that they are gradients of.");
  for (tiny::Node& node : graph) node.is_output = true;
  tiny::Plan plan = tiny::make_plan(graph);
  std::fill_n(plan[0].data, plan[0].size(), 2.0F);
  std::fill_n(plan[2].data, plan[2].size(), 1.0F);
  tiny::run(plan);
  Floats numbers;
  for (tiny::Value v = 0; v < count; ++v) {
    const tiny::Value gradient = gradients[v];
    if (gradient < tiny::none || gradient >= std::ssize(graph))
      fail("the gradient of value ", v, " is node ", gradient,
           ", which does not exist. A Value is an index, so to add two gradients, emit an add.");
    if (gradient != tiny::none && plan[gradient].size() != graph[v].shape.size())
      fail("the gradient of value ", v, " must have that value's shape.");
    numbers.push_back(gradient == tiny::none ? NAN : plan[gradient][1]);
  }
  return numbers;
}

inline void check_gradients(Differentiate* function, const tiny::Graph& graph, tiny::Value y,
                            std::size_t capacity, const char* hint) {
  const Floats expected = gradients_by(tiny::differentiate, graph, y, capacity);
  const Floats got = gradients_by(function, graph, y, capacity);
  for (tiny::Value v = static_cast<int>(graph.size()) - 1; v >= 0; --v) {
    if (std::isnan(expected[v]) && !std::isnan(got[v]))
      fail("value ", v, " has a gradient, but should have none. Start every entry at none.");
    if (std::isnan(got[v]) && !std::isnan(expected[v]))
      fail("value ", v, " has no gradient. ",
           v == y ? "It is y, whose gradient is dy."
                  : "Visit the nodes from y down to 0, and each input of every node, also those "
                    "after an input that needs no gradient.");
    if (!std::isnan(got[v]) && !close(got[v], expected[v]))
      fail(hint, "\n  The gradient of value ", v, " differs: got ", got[v], ", expected ",
           expected[v], '.');
  }
}

inline void check_small_graphs(Differentiate* function, std::size_t capacity) {
  using namespace tiny;
  float threes[2] = {3, 3};
  const Shape shape{1, 1, 1, 2};
  Graph start;
  const Value x = emit(start, Source::input, shape), w = emit(start, Source::weight, shape);
  emit(start, Source::input, shape);
  start[w].data = threes;
  const std::string known = "values 0 to 2 are x = 2, the weight w = 3, and dy = 1; ";
  const char* wrong_sum =
      "a value that is read several times gets the sum of its shares. Do not overwrite its "
      "gradient, but add the earlier one and the new share. Each share comes from the node that "
      "you are visiting, and from that node's gradient.";

  Graph graph = start;
  situation = known + "value 3 is w * x, and y is value 3 * x.";
  Value y = emit(graph, multiply, shape, {emit(graph, multiply, shape, {w, x}), x});
  check_gradients(function, graph, y, capacity,
                  "give input_gradient the gradient of the node that you are visiting.");

  graph = start;
  situation = known + "value 3 is w * x, and y is w * value 3.";
  y = emit(graph, multiply, shape, {w, emit(graph, multiply, shape, {w, x})});
  check_gradients(function, graph, y, capacity, wrong_sum);

  graph = start;
  situation = known + "value 3 is w * x, value 4 is value 3 + w, and y is value 4 * w.";
  const Value sum = emit(graph, add, shape, {emit(graph, multiply, shape, {w, x}), w});
  y = emit(graph, multiply, shape, {sum, w});
  check_gradients(function, graph, y, capacity, wrong_sum);

  graph = start;
  situation = known + "value 3 is w * w, value 4 is not used, and y is value 3 + value 3.";
  const Value square = emit(graph, multiply, shape, {w, w});
  emit(graph, multiply, shape, {w, x});
  y = emit(graph, add, shape, {square, square});
  emit(graph, tiny::softmax, shape, {y});
  check_gradients(function, graph, y, capacity, wrong_sum);
}

/// Unlike those above, it has nodes with one input, inputs that need no gradient in first place,
/// and values of different shapes.
inline void check_shared_layer(Differentiate* function, std::size_t capacity) {
  using namespace tiny;
  float matrix[6] = {1, 2, 3, 4, 5, 6};
  Graph graph;
  const Value x = emit(graph, Source::input, {1, 1, 1, 2});
  const Value w = emit(graph, Source::weight, {3, 1, 1, 2});
  const Shape out{1, 1, 1, 3};
  emit(graph, Source::input, out);
  graph[w].data = matrix;
  situation =
      "values 0 to 2 are x, the weight w and dy; values 3 and 4 are both dense(x, w), value 5 is "
      "relu(value 4), and y is value 3 + value 5.";
  const Value first = emit(graph, tiny::dense, out, {x, w});
  const Value second = emit(graph, relu, out, {emit(graph, tiny::dense, out, {x, w})});
  const Value y = emit(graph, add, out, {first, second});
  check_gradients(function, graph, y, capacity, "a value that is read twice gets the sum.");
}

inline void differentiate(Differentiate* function) {
  check_small_graphs(function, 1000);
  check_shared_layer(function, 1000);
  only_cause =
      "your function works only while the graph has room to spare. You kept a reference to a Node "
      "across emit() or input_gradient(), which move the nodes. Copy the node, or use graph[v].";
  check_small_graphs(function, 0);
}

}  // namespace checks
