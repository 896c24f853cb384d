// Dense layers: one GEMM each, shared out by columns, so that a thread reads or writes only its
// own part of a large weight matrix. A narrow GEMM is shared out by rows too.
#include "runtime/cpu/kernels/gemm.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// `whole` has strided axes and a B that is not packed.
void multiply_in_parallel(ThreadPool& pool, const Gemm& whole) {
  // Columns are cut at the panels, whatever the thread count, so the sums keep their order.
  const int panels = panel_count(whole.n);
  const int row_parts = std::min(divide_up(pool.threads(), panels), divide_up(whole.m, 16));
  pool.for_each(panels * row_parts, [&](int task, int /*thread*/) {
    const Range columns = part_of(whole.n, task % panels, panels, lanes);
    const Range rows = part_of(whole.m, task / panels, row_parts);
    Gemm part = whole;
    part.m = rows.size();
    part.n = columns.size();
    part.a += whole.a_rows[rows.first];
    part.b.data += columns.first * whole.b.column_stride;
    part.c += whole.c_rows[rows.first] + columns.first;
    if (part.bias != nullptr) part.bias += columns.first;
    multiply(part);
  });
}

void linear(const Call& call) {
  const int in = call.problem.inputs[0].c;
  const TensorType& y = call.problem.outputs[0];
  multiply_in_parallel(call.pool, {.m = y.n,
                                   .n = y.c,
                                   .k = in,
                                   .a = input(call, 0),
                                   .a_rows = {in},
                                   .a_columns = {1},
                                   .b = {input(call, 1), 1, in},
                                   .c = output(call),
                                   .c_rows = {y.c},
                                   .bias = input(call, 2),
                                   .bounds = Bounds::of(call.problem)});
}

/// Both gradients are dy, read one way or the other, times input 1.
void multiply_gradient(const Call& call, const float* dy, Axis dy_rows, Axis dy_columns) {
  const TensorType& result = call.problem.outputs[0];
  multiply_in_parallel(call.pool, {.m = result.n,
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

/// Read down its columns, a wide dy would keep meeting the same few sets of the cache.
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

}  // namespace

void offer(const op::Linear& /*op*/, Offers& offers) {
  if (at_most_bounded(offers.problem)) offers.add("tiled product", linear);
}
void offer(const op::LinearGradInput& /*op*/, Offers& offers) {
  if (!offers.problem.fused()) offers.add("tiled product", linear_grad_input);
}
void offer(const op::LinearGradWeight& /*op*/, Offers& offers) {
  if (offers.problem.fused()) return;
  if (const TensorType& dy = offers.problem.inputs[0]; dy.c >= 128)
    offers.add("transposed product", linear_grad_weight_transposed, sizeof(float) * dy.size());
  offers.add("tiled product", linear_grad_weight);
}

}  // namespace convlet::cpu::CONVLET_ISA
