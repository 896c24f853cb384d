// The check of live_ranges, on a small graph and on the whole network's.
#pragma once

#include "exercise.h"

namespace checks {

using LiveRanges = std::vector<tiny::Block>(const tiny::Graph&);

inline void check_live_ranges(LiveRanges* function, const tiny::Graph& graph) {
  const std::vector<tiny::Block> got = function(graph), expected = tiny::live_ranges(graph);
  const int steps = static_cast<int>(graph.size());
  if (got.size() != graph.size())
    fail("you returned ", got.size(), " blocks. Each of the ", steps, " values needs one.");
  for (tiny::Value v = 0; v < steps; ++v) {
    const tiny::Node& node = graph[v];
    const auto require = [&](bool ok, int tiny::Block::*field, const char* name, const char* hint) {
      if (!ok)
        fail(hint, "\n  blocks[", v, "].", name, " differs: got ", got[v].*field, ", expected ",
             expected[v].*field, '.');
    };
    require(got[v].size == expected[v].size, &tiny::Block::size, "size",
            node.is(tiny::Source::weight) ? "a weight lies outside the arena, so its size is 0."
                                          : "a block's size is the number of floats in its shape.");
    if (node.is(tiny::Source::weight)) continue;
    require(got[v].first == expected[v].first, &tiny::Block::first, "first",
            node.is(tiny::Source::input)
                ? "an input is written before the graph runs, so it is live from step 0."
                : "a value is live from the step that computes it.");
    if (node.is_output)
      require(got[v].last >= steps - 1, &tiny::Block::last, "last",
              "an output is live to the end, even if an earlier step is the last to read it.");
    else
      require(got[v].last == expected[v].last, &tiny::Block::last, "last",
              expected[v].last == v ? "a value that nothing reads is still live in its own step."
                                    : "a value is live up to the last step that reads it.");
  }
}

inline void live_ranges(LiveRanges* function) {
  using namespace tiny;
  const Shape shape{2, 1, 1, 3};
  Graph graph;
  const Value x = emit(graph, Source::input, shape), w = emit(graph, Source::weight, shape);
  const Value product = emit(graph, multiply, shape, {x, w});
  const Value t = emit(graph, Source::input, shape);
  const Value sum = emit(graph, add, shape, {product, t});
  graph[sum].is_output = true;
  emit(graph, relu, shape, {emit(graph, add, shape, {sum, product})});
  emit(graph, relu, shape, {x});
  situation =
      "0 = input, 1 = weight, 2 = multiply(0, 1), 3 = input, 4 = add(2, 3), which is an output, "
      "5 = add(4, 2), 6 = relu(5), 7 = relu(0).";
  check_live_ranges(function, graph);

  situation = "the graph of one training step of the whole network.";
  Model model;
  check_live_ranges(function, Trainer(model, 2).graph);
}

}  // namespace checks
