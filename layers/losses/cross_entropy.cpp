#include "layers/losses/loss.h"

namespace convlet {

constinit const Loss cross_entropy{
    // loss = −Σ targets · log softmax(logits)
    [](Graph& graph, const Value& logits) {
      const Value labels =
          graph.input(TensorType::vector(logits.type.n, DType::i32), {Region::labels});
      return graph.emit(op::CrossEntropy{}, {logits, target_rows(graph, logits), labels});
    },
    // dlogits = softmax(logits) · Σ targets − targets
    [](Graph& graph, const Value& logits, double scale) {
      const Value probabilities = graph.emit(op::Softmax{}, {logits});
      return graph.emit(op::CrossEntropyGrad{scale}, {probabilities, target_rows(graph, logits)});
    }};

}  // namespace convlet
