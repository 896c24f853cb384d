// Pooling, with vectors across the channels and the images shared out among the threads.
#include "runtime/cpu/kernels/kernels.h"
#include "runtime/cpu/kernels/taps.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

void max_pool(const Call& call) {
  const Window window = op_of<op::MaxPool>(call.problem).window;
  const TensorType x_type = call.problem.inputs[0];
  const Bounds bounds = Bounds::of(call.problem);
  const int channels = x_type.c;
  const float* x = input(call, 0);
  float* y = output(call, 0);
  float* argmax = output(call, 1);
  for_ranges(call.pool, x_type.n, x_type.sample_size(), [&](Range images) {
    for_each_window(window, x_type, call.problem.outputs[0], images, [=](int pixel, auto for_taps) {
      for (int c = 0; c < channels; c += lanes) {
        Packet best = broadcast(-std::numeric_limits<float>::infinity());
        Packet best_tap = broadcast(0);
        for_taps([&](int tap, int x_pixel) {
          const Packet value = load(x + x_pixel * channels + c);
          best_tap = best < value ? broadcast(static_cast<float>(tap)) : best_tap;
          best = pmax(value, best);  // in this order, a NaN image gives NaN
        });
        store(y + pixel * channels + c, bounds(best), channels - c);
        if (argmax != nullptr) store(argmax + pixel * channels + c, best_tap, channels - c);
      }
    });
  });
}

/// What the sum of the window at a pixel of y is divided by.
float averaged_count(const op::AvgPool& op, const TensorType& x, const TensorType& y, int pixel) {
  return static_cast<float>(op.count_padding
                                ? op.window.area()
                                : op.window.taps_inside(pixel / y.w % y.h, pixel % y.w, x.h, x.w));
}

void average_pool(const Call& call) {
  const op::AvgPool op = op_of<op::AvgPool>(call.problem);
  const Window window = op.window;
  const TensorType x_type = call.problem.inputs[0];
  const TensorType y_type = call.problem.outputs[0];
  const int channels = x_type.c;
  const float* x = input(call, 0);
  float* y = output(call);
  for_ranges(call.pool, x_type.n, x_type.sample_size(), [&](Range images) {
    for_each_window(window, x_type, call.problem.outputs[0], images, [=](int pixel, auto for_taps) {
      const float count = averaged_count(op, x_type, y_type, pixel);
      for (int c = 0; c < channels; c += lanes) {
        Packet sum = broadcast(0);
        for_taps([&](int /*tap*/, int x_pixel) { sum += load(x + x_pixel * channels + c); });
        store(y + pixel * channels + c, sum / count, channels - c);
      }
    });
  });
}

/// Adds share(index in dy, tap) to each pixel of each window.
void spread(const Call& call, const Window window, const auto& share) {
  const TensorType x_type = call.problem.outputs[0];
  const int channels = x_type.c;
  float* dx = output(call);
  for_ranges(call.pool, x_type.n, x_type.sample_size(), [&](Range images) {
    for (int image = images.first; image < images.end; ++image) {
      clear(dx + image * x_type.sample_size(), x_type.sample_size());
      for_each_window(window, x_type, call.problem.inputs[0], {image, image + 1},
                      [=](int pixel, auto for_taps) {
                        for_taps([&](int tap, int x_pixel) {
                          float* to = dx + x_pixel * channels;
                          for (int c = 0; c < channels; c += lanes)
                            store(to + c, load(to + c) + share(pixel * channels + c, tap),
                                  channels - c);
                        });
                      });
    }
  });
}

void max_pool_grad(const Call& call) {
  const float* dy = input(call, 0);
  const float* argmax = input(call, 1);
  spread(call, op_of<op::MaxPoolGrad>(call.problem).window, [=](int i, int tap) {
    return pand(pcmp_eq(load(argmax + i), broadcast(static_cast<float>(tap))), load(dy + i));
  });
}

void average_pool_grad(const Call& call) {
  const op::AvgPool op = op_of<op::AvgPoolGrad>(call.problem).pool;
  const TensorType x = call.problem.outputs[0], y = call.problem.inputs[0];
  const float* dy = input(call, 0);
  const float share = 1 / static_cast<float>(op.window.area());
  if (op.count_padding)
    return spread(call, op.window, [=](int i, int /*tap*/) { return load(dy + i) * share; });
  spread(call, op.window,
         [=](int i, int /*tap*/) { return load(dy + i) / averaged_count(op, x, y, i / y.c); });
}

}  // namespace

void offer(const op::MaxPool& /*op*/, Offers& offers) {
  if (Bounds::cover(offers.problem)) offers.add("vector", max_pool);
}
void offer(const op::MaxPoolGrad& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", max_pool_grad);
}
void offer(const op::AvgPool& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", average_pool);
}
void offer(const op::AvgPoolGrad& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", average_pool_grad);
}

}  // namespace convlet::cpu::CONVLET_ISA
