#include "model/muon.h"

#include <algorithm>
#include <cmath>

namespace convlet {
namespace {

/// scale · (a X + (b A + c A²) X), where A = X Xᵀ. This step of the Newton-Schulz iteration moves
/// each singular value of X towards 1. For a tall X it takes the smaller A = Xᵀ X, on the right.
Value newton_schulz_step(Graph& graph, const Value& x, double scale) {
  constexpr double a = 3.4445, b = -4.775, c = 2.0315;
  const bool is_wide = x.type.n <= x.type.c;
  const Value gram = graph.emit(is_wide ? Op{op::Linear{}} : Op{op::LinearGradWeight{}}, {x, x});
  const Value factor = graph.emit(op::Add{b, c}, {gram, graph.emit(op::Linear{}, {gram, gram})});
  const Value product = is_wide ? graph.emit(op::LinearGradInput{}, {factor, x})
                                : graph.emit(op::LinearGradInput{}, {x, factor});
  return graph.emit(op::Add{a * scale, scale}, {x, product});
}

}  // namespace

// The matrix products are those of a dense layer, so every device has kernels for them.
void emit_muon_step(Graph& graph, const Weight& weight, Region gradients, double weight_decay) {
  constexpr op::Add blend{.a_scale = 0.8, .b_scale = 0.2};
  constexpr int steps = 3;
  const TensorType matrix = TensorType::matrix(weight.type.n, weight.type.sample_size());
  const Location velocity_at{Region::optimizer, weight.location.offset};
  const Value gradient = graph.input(matrix, {gradients, weight.location.offset});
  const Value velocity = graph.emit(blend, {graph.input(matrix, velocity_at), gradient});
  graph.place(velocity, velocity_at);

  const Value nesterov = graph.emit(blend, {velocity, gradient});
  Value direction = graph.emit(op::Normalize{}, {nesterov});
  // This gives the step about the size of AdamW's, so that one learning rate serves both.
  const double scale = 0.2 * std::sqrt(std::max(matrix.n, matrix.c));
  for (int step = 1; step <= steps; ++step)
    direction = newton_schulz_step(graph, direction, step == steps ? scale : 1);

  const std::vector inputs{graph.input(matrix, weight.location), direction, graph.step_state()};
  graph.place(graph.emit(op::Sgd{.weight_decay = weight_decay}, inputs), weight.location);
}

}  // namespace convlet
