#include "layers/catalog.h"

namespace convlet {

// y = (x − mean) / √(variance + ε) · weight + bias, for each channel. Training takes the mean and
// variance from the batch and keeps running averages of them, which the other modes and a frozen
// layer use.
Value batchnorm(Layer& layer, const Value& x) {
  const double epsilon = layer.arguments.positive_number("eps");
  const double momentum = layer.arguments.number("momentum");
  if (momentum < 0 || momentum > 1)
    layer.arguments.fail(
        "momentum", "momentum is the share of each batch in the running averages: from 0 to 1");
  Graph& graph = layer.network.graph;
  const TensorType channels = TensorType::vector(x.type.c);
  const Value weight = layer.parameter("weight", channels, {1});
  const Value bias = layer.parameter("bias", channels, {0});
  const Value running_mean = layer.statistic("running_mean", channels, {0});
  const Value running_variance = layer.statistic("running_var", channels, {1});

  const double count = x.type.rows();
  if (!layer.frozen) {
    layer.network.has_batchnorm = true;
    if (count == 1) layer.network.needs_two_samples = true;  // one value has no variance
  }
  if (layer.network.mode != Mode::train || layer.frozen || count == 1)
    return graph.emit(op::BatchNorm{epsilon}, {x, running_mean, running_variance, weight, bias});

  const std::vector<Value> batch = graph.emit_many(op::BatchStats{}, {x});
  const auto update = [&](const Value& running, const Value& latest, double correction) {
    const op::Add blend{1 - momentum, momentum * correction};
    graph.place(graph.emit(blend, {running, latest}), graph.location(running));
  };
  update(running_mean, batch[0], 1);
  update(running_variance, batch[1], count / (count - 1));  // unbiased, as in PyTorch
  return graph.emit(op::BatchNorm{epsilon, true}, {x, batch[0], batch[1], weight, bias});
}

// With x̂ the normalized x:      dweight = Σ dy·x̂      dbias = Σ dy
//   dx = (dy − dbias / count − x̂ · dweight / count) · weight / √(variance + ε)
// The two middle terms are the paths through the batch's mean and variance.
void backward(const op::BatchNorm& op, Backward& g, const Value& dy) {
  const auto [x, mean, variance, weight, bias] = g.inputs<5>();
  const std::vector<Value> sums =
      g.graph().emit_many(op::BatchNormGradWeights{op.epsilon}, {dy, x, mean, variance});
  g.accumulate(weight, sums[0]);
  g.accumulate(bias, sums[1]);
  std::vector inputs{dy, variance, weight};
  if (op.batch_statistics) inputs.insert(inputs.end(), {x, mean, sums[0], sums[1]});
  g.accumulate(x, op::BatchNormGradInput{op.epsilon}, inputs);
}

}  // namespace convlet
