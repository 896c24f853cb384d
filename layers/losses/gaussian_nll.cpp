#include "layers/losses/loss.h"

namespace convlet {
namespace {

/// A mean and a noise for each target make the outputs twice as wide.
Value numbers(Graph& graph, const Value& outputs) {
  return graph.input(TensorType::matrix(outputs.type.n, outputs.type.c / 2), {Region::targets});
}

// loss = mean over targets of log σ + z² / 2 + log(2π) / 2, with z = (t − μ) / σ
Value gaussian_loss(Graph& graph, const Value& outputs) {
  return graph.emit(op::GaussianNll{}, {outputs, numbers(graph, outputs)});
}

// dμ = −z / σ      dσ = (1 − z²) / σ
template <bool Weighted>
Value gaussian_gradient(Graph& graph, const Value& outputs, double scale) {
  return graph.emit(op::GaussianNllGrad{2 * scale / outputs.type.c, Weighted},
                    {outputs, numbers(graph, outputs)});
}

}  // namespace

constinit const Loss gaussian_nll{gaussian_loss, gaussian_gradient<false>};

// The plain loss neglects hard samples by calling them noise. β-NLL (Seitzer et al., 2022) weights
// each gradient by σ^2β, here with β = 0.5.
constinit const Loss beta_nll{gaussian_loss, gaussian_gradient<true>};

}  // namespace convlet
