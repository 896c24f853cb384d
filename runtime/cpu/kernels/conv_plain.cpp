// Convolution with no workspace at all: Eigen's vector operations along the input channels, which
// lie side by side in both the image and the filter. It is the last resort, and several times
// slower.
#include "runtime/cpu/kernels/conv.h"
#include "runtime/cpu/kernels/taps.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

using Vector = Eigen::Map<Eigen::VectorXf>;
using ConstVector = Eigen::Map<const Eigen::VectorXf>;

/// Calls visit(index in y, start in x, start in the weight, length) for each pair of vectors that
/// the given images and output channels multiply.
void for_each_pair(const op::Conv& conv, const TensorType& x, const TensorType& y, Range images,
                   Range outputs, const auto& visit) {
  const int group_inputs = x.c / conv.groups;
  const int group_outputs = y.c / conv.groups;
  for_each_window(conv.window, x, y, {images.first * y.h, images.end * y.h},
                  [&](int y_pixel, const auto& for_taps) {
                    for_taps([&](int tap, int x_pixel) {
                      for (int o = outputs.first; o < outputs.end; ++o)
                        visit(y_pixel * y.c + o, x_pixel * x.c + o / group_outputs * group_inputs,
                              (o * conv.window.area() + tap) * group_inputs, group_inputs);
                    });
                  });
}

}  // namespace

void plain_conv(const Call& call) {
  const TensorType& y_type = call.problem.outputs[0];
  const float* x = input(call, 0);
  const float* w = input(call, 1);
  const float* bias = input(call, 2);
  float* y = output(call);
  call.pool.for_each(y_type.n, [&](int image, int /*thread*/) {
    for (int i = image * y_type.sample_size(); i < (image + 1) * y_type.sample_size(); ++i)
      y[i] = bias != nullptr ? bias[i % y_type.c] : 0;
    for_each_pair(op_of<op::Conv>(call.problem), call.problem.inputs[0], y_type, {image, image + 1},
                  {0, y_type.c}, [&](int iy, int ix, int iw, int length) {
                    y[iy] += ConstVector(x + ix, length).dot(ConstVector(w + iw, length));
                  });
  });
}

void plain_grad_input(const Call& call) {
  const TensorType& x_type = call.problem.outputs[0];
  const TensorType& y_type = call.problem.inputs[0];
  const float* dy = input(call, 0);
  const float* w = input(call, 1);
  float* dx = output(call);
  call.pool.for_each(x_type.n, [&](int image, int /*thread*/) {
    clear(dx + image * x_type.sample_size(), x_type.sample_size());
    for_each_pair(op_of<op::ConvGradInput>(call.problem).conv, x_type, y_type, {image, image + 1},
                  {0, y_type.c}, [&](int iy, int ix, int iw, int length) {
                    Vector(dx + ix, length) += dy[iy] * ConstVector(w + iw, length);
                  });
  });
}

void plain_grad_weight(const Call& call) {
  const TensorType& y_type = call.problem.inputs[0];
  const int filter_size = call.problem.outputs[0].sample_size();
  const float* dy = input(call, 0);
  const float* x = input(call, 1);
  float* dw = output(call);
  for_ranges(call.pool, y_type.c, y_type.rows(), [&](Range outputs) {
    clear(dw + outputs.first * filter_size, outputs.size() * filter_size);
    for_each_pair(op_of<op::ConvGradWeight>(call.problem).conv, call.problem.inputs[1], y_type,
                  {0, y_type.n}, outputs, [&](int iy, int ix, int iw, int length) {
                    Vector(dw + iw, length) += dy[iy] * ConstVector(x + ix, length);
                  });
  });
}

}  // namespace convlet::cpu::CONVLET_ISA
