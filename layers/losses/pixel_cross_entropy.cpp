#include "layers/losses/loss.h"

namespace convlet {
namespace {

std::vector<Value> with_weights_and_labels(Graph& graph, const Value& logits) {
  const TensorType& type = logits.type;
  return {logits, graph.input(TensorType::matrix(type.n, type.c + 1), {Region::targets}),
          graph.input({type.n, type.h, type.w, 1, type.layout, DType::i32}, {Region::labels})};
}

}  // namespace

constinit const Loss pixel_cross_entropy{
    // loss = −Σ weight[label] · log softmax(logits)[label], over the pixels that have a label
    [](Graph& graph, const Value& logits) {
      return graph.emit(op::PixelCrossEntropy{}, with_weights_and_labels(graph, logits));
    },
    // dlogits = weight[label] · (softmax(logits) − 1 at the label)
    [](Graph& graph, const Value& logits, double scale) {
      return graph.emit(op::PixelCrossEntropyGrad{scale}, with_weights_and_labels(graph, logits));
    }};

}  // namespace convlet
