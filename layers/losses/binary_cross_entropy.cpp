#include "layers/losses/loss.h"

namespace convlet {

constinit const Loss binary_cross_entropy{
    // loss = −mean over labels of t · log sigmoid(z) + (1 − t) · log(1 − sigmoid(z))
    [](Graph& graph, const Value& logits) {
      return graph.emit(op::BinaryCrossEntropy{}, {logits, target_rows(graph, logits)});
    },
    // dz = (sigmoid(z) − t) / labels
    [](Graph& graph, const Value& logits, double scale) {
      const Value probabilities = graph.emit(op::Activate{Activation::sigmoid}, {logits});
      const double each = scale / logits.type.c;
      return graph.emit(op::Add{each, -each}, {probabilities, target_rows(graph, logits)});
    }};

}  // namespace convlet
