#include "layers/network.h"

#include <fmt/core.h>

#include <cmath>

#include "layers/catalog.h"

namespace convlet {
namespace {

void add_probabilities(Network& network) {
  Graph& graph = network.graph;
  graph.current_layer = "output";
  graph.place(graph.emit(op::Softmax{}, {network.logits}), {Region::results});
}

// loss    = mean of −Σ targets · log softmax(logits)
// dlogits = (softmax · Σ targets − targets) / N
void add_loss_and_gradients(Network& network, int whole_batch) {
  Graph& graph = network.graph;
  const Value logits = network.logits;
  const int batch_size = logits.type.n;
  graph.current_layer = "loss";
  const Value labels = graph.input(TensorType::vector(batch_size, DType::i32), {Region::labels});
  const Value targets =
      graph.input(TensorType::matrix(batch_size, logits.type.c), {Region::targets});

  const Value each =
      graph.emit(op::CrossEntropy{}, {logits, targets, labels}, TensorType::matrix(batch_size, 2));
  const Value totals = graph.input(TensorType::vector(2), {Region::results});
  const Value sums = graph.emit(op::SumRows{}, {each}, totals.type);
  graph.place(graph.emit(op::Add{}, {totals, sums}), graph.location(totals));

  graph.current_phase = Phase::backward;
  const Value probabilities = graph.emit(op::Softmax{}, {logits});
  const Value dlogits =
      graph.emit(op::CrossEntropyGrad{1.0 / whole_batch}, {probabilities, targets});
  Backward::differentiate(graph, logits, dlogits, backward_any);
}

}  // namespace

// PyTorch's default, so that learning rates carry over from there.
Init Init::for_fan_in(int inputs) { return {0, 1 / std::sqrt(static_cast<float>(inputs))}; }

Network build_network(const Architecture& architecture, Mode mode, int batch_size, DType pixels) {
  Network network;
  network.mode = mode;
  Graph& graph = network.graph;

  TensorType images = architecture.image;
  images.n = batch_size;
  TensorType raw = images;
  raw.dtype = pixels;
  const TensorType channels = TensorType::vector(images.c);
  graph.current_layer = "input";
  Value x = graph.emit(
      op::ScalePixels{},
      {graph.input(raw, {Region::images}), graph.input(channels, {Region::normalization}),
       graph.input(channels, {Region::normalization, images.c})},
      images);

  const ModelText& text = architecture.text;
  x = Layer::build_model(architecture, network, x);
  if (x.type.h * x.type.w != 1 || x.type.c != architecture.classes)
    text.fail_at(text.layers().back().place,
                 fmt::format("the model ends with {} values for each image, but there are {} "
                             "classes; end it with {}",
                             sample_shape(x), architecture.classes,
                             x.type.layout == Layout::matrix ? "a dense that has no size"
                                                             : "flatten dense"));
  if (network.weights.empty())
    text.fail_at(text.end(), "the model has nothing to learn; end it with flatten dense");
  network.logits = x;
  if (architecture.starts_at_features) {
    std::erase_if(graph.nodes,
                  [&](const Node& node) { return node.outputs[0].id <= network.features->id; });
    graph.place(*network.features, {Region::images});
  }
  pool_before_relu(graph);
  return network;
}

void finish_graph(Network& network, int whole_batch) {
  if (network.mode == Mode::train)
    add_loss_and_gradients(network, whole_batch);
  else
    add_probabilities(network);
}

}  // namespace convlet
