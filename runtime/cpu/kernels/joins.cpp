// Ops that join branches: multiply, concat and slice. A tensor is a matrix with a row for each
// pixel, and threads take bands of its rows.
#include "runtime/cpu/kernels/kernel.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

void multiply_elements(const Call& call) {
  const int channels = call.problem.outputs[0].c;
  const int rows = call.problem.outputs[0].rows();
  const int rows_per_factor = rows / call.problem.inputs[1].rows();
  for_ranges(call.pool, rows, channels, [&](Range band) {
    for (int row = band.first; row < band.end; ++row) {
      const float* a = input(call, 0) + row * channels;
      const float* b = input(call, 1) + row / rows_per_factor * channels;
      float* y = output(call) + row * channels;
      for (int c = 0; c < channels; c += lanes)
        store(y + c, load(a + c) * load(b + c), channels - c);
    }
  });
}

void dot_pixels(const Call& call) {
  const TensorType type = call.problem.inputs[0];
  const float* a = input(call, 0);
  const float* b = input(call, 1);
  for_ranges(call.pool, type.n, type.sample_size(), [&](Range samples) {
    for (int n = samples.first; n < samples.end; ++n)
      for (int c = 0; c < type.c; c += lanes) {
        Packet sum = broadcast(0);
        for (int y = 0; y < type.h; ++y) {  // a line at a time, which keeps a long sum accurate
          Packet line = broadcast(0);
          for (int x = 0, i = type.index(n, y, 0, c); x < type.w; ++x, i += type.c)
            line = pmadd(load(a + i), load(b + i), line);
          sum += line;
        }
        store(output(call) + n * type.c + c, sum, type.c - c);
      }
  });
}

void concat(const Call& call) {
  const TensorType& y = call.problem.outputs[0];
  for_ranges(call.pool, y.rows(), y.c, [&](Range band) {
    float* to = output(call) + band.first * y.c;
    for (int row = band.first; row < band.end; ++row)
      for (std::size_t part = 0; part < call.problem.inputs.size(); ++part) {
        const int channels = call.problem.inputs[part].c;
        copy(input(call, part) + row * channels, channels, to);
        to += channels;
      }
  });
}

void slice(const Call& call) {
  const TensorType& x = call.problem.inputs[0];
  const auto& op = op_of<op::Slice>(call.problem);
  for_ranges(call.pool, x.rows(), op.count, [&](Range band) {
    for (int row = band.first; row < band.end; ++row)
      copy(input(call, 0) + row * x.c + op.first, op.count, output(call) + row * op.count);
  });
}

}  // namespace

void offer(const op::Multiply& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", multiply_elements);
}
void offer(const op::DotPixels& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", dot_pixels);
}
void offer(const op::Concat& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("copy", concat);
}
void offer(const op::Slice& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("copy", slice);
}

}  // namespace convlet::cpu::CONVLET_ISA
