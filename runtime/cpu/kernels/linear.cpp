// Dense layers: one GEMM each, shared out by columns, so that a thread reads or writes only its
// own part of a large weight matrix. A narrow GEMM is shared out by rows too.
#include "runtime/cpu/kernels/gemm.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// `whole` has strided axes.
void multiply_in_parallel(const Call& call, const Gemm& whole) {
  ThreadPool& pool = call.pool;
  // Columns are cut at the panels, whatever the thread count, so the sums keep their order.
  const int panels = panel_count(whole.n);
  const int row_parts = std::min(divide_up(pool.threads(), panels), divide_up(whole.m, 16));
  pool.for_each(panels * row_parts, [&](int task, int /*thread*/) {
    const Range rows = part_of(whole.m, task / panels, row_parts);
    Gemm part = whole;
    part.arithmetic = call.arithmetic;
    part.m = rows.size();
    part.panels = {task % panels, task % panels + 1};
    part.a += whole.a_rows[rows.first];
    part.c += whole.c_rows[rows.first];
    multiply(part);
  });
}

void multiply_by_weights(const Call& call, const Dense& weights) {
  const int in = call.problem.inputs[0].c;
  const TensorType& y = call.problem.outputs[0];
  multiply_in_parallel(call, {.m = y.n,
                              .n = y.c,
                              .k = in,
                              .a = input(call, 0),
                              .a_rows = {in},
                              .a_columns = {1},
                              .b = weights,
                              .c = output(call),
                              .c_rows = {y.c},
                              .bias = input(call, 2),
                              .bounds = Bounds::of(call.problem)});
}

void linear(const Call& call) {
  multiply_by_weights(call, {input(call, 1), 1, call.problem.inputs[0].c});
}

/// Packs the weights once. For a few samples, transposing them takes longer than the GEMM itself.
class PackedLinear {
 public:
  PackedLinear(const Problem& problem, int /*threads*/, Workspace& workspace)
      : w(problem.inputs[1]), packed(workspace.for_weights().take(room_to_pack(w.c, w.n))) {}

  void pack(const Call& call) const {
    call.pool.for_each(panel_count(w.n), [&](int panel, int /*thread*/) {
      pack_panel({input(call, 1), 1, w.c}, w.c, w.n, panel, call.arithmetic, packed);
    });
  }
  void run(const Call& call) const { multiply_by_weights(call, {.data = packed, .packed = true}); }

 private:
  TensorType w;
  float* packed;
};

/// Both gradients are a product of dy or dyᵀ with input 1.
void multiply_gradient(const Call& call, const float* dy, Axis dy_rows, Axis dy_columns) {
  const TensorType& result = call.problem.outputs[0];
  multiply_in_parallel(call, {.m = result.n,
                              .n = result.c,
                              .k = call.problem.inputs[1].n,
                              .a = dy,
                              .a_rows = dy_rows,
                              .a_columns = dy_columns,
                              .b = {input(call, 1), result.c},
                              .c = output(call),
                              .c_rows = {result.c}});
}

void linear_grad_input(const Call& call) {
  multiply_gradient(call, input(call, 0), {call.problem.inputs[0].c}, {1});
}

void linear_grad_weight(const Call& call) {
  multiply_gradient(call, input(call, 0), {1}, {call.problem.inputs[0].c});
}

/// Transposes a wide dy first, since reading down its columns would cause cache conflict misses.
void linear_grad_weight_transposed(const Call& call) {
  const TensorType& dy = call.problem.inputs[0];
  auto* turned = static_cast<float*>(call.buffers.workspace);
  for_ranges(call.pool, divide_up(dy.c, lanes), lanes * dy.n, [&](Range packets) {
    const int first = packets.first * lanes;
    transpose(input(call, 0) + first, dy.c, dy.n, std::min(packets.end * lanes, dy.c) - first,
              turned + first * dy.n, dy.n);
  });
  multiply_gradient(call, turned, {dy.n}, {1});
}

const char* product_name(const Offers& offers) {
  return offers.arithmetic == Arithmetic::fp32 ? "tiled product" : "tiled product bf16";
}

}  // namespace

void offer(const op::Linear& /*op*/, Offers& offers) {
  if (!Bounds::cover(offers.problem)) return;
  offers.use_fp32_if_thin(offers.problem.inputs[1].c, offers.problem.inputs[1].n);
  if (offers.problem.constant_weights)
    offer_with_workspace<PackedLinear>(offers, product_name(offers));
  else
    offers.add(product_name(offers), linear);
}
void offer(const op::LinearGradInput& /*op*/, Offers& offers) {
  offers.use_fp32_if_thin(offers.problem.inputs[1].c, offers.problem.inputs[1].n);
  if (offers.problem.fused.empty()) offers.add(product_name(offers), linear_grad_input);
}
void offer(const op::LinearGradWeight& /*op*/, Offers& offers) {
  if (!offers.problem.fused.empty()) return;
  offers.use_fp32_if_thin(offers.problem.outputs[0].c, offers.problem.outputs[0].n);
  if (const TensorType& dy = offers.problem.inputs[0];
      dy.c >= 128 && offers.arithmetic == Arithmetic::fp32)
    offers.add("transposed product", linear_grad_weight_transposed, sizeof(float) * dy.size());
  offers.add(product_name(offers), linear_grad_weight);
}

}  // namespace convlet::cpu::CONVLET_ISA
