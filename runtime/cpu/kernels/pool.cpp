// Pooling, with vectors across the channels.
#include "runtime/cpu/kernels/kernels.h"
#include "runtime/cpu/kernels/taps.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// So many packets go through a window together, which spreads the cost of finding its taps.
constexpr int pooled_packets = 4;

/// Calls visit(pixel of y, first channel, for_taps) in parallel.
void pool_windows(const Call& call, const Window window, const auto& visit) {
  const TensorType x = call.problem.inputs[0], y = call.problem.outputs[0];
  constexpr int width = pooled_packets * lanes;
  // A global pool has only one line for each image.
  const int lines = y.n * y.h;
  const int parts = lines < call.pool.threads() ? divide_up(y.c, width) : 1;
  for_ranges(call.pool, lines * parts, x.sample_size() / y.h / parts, [&](Range tasks) {
    const auto local_visit = visit;
    for (int task = tasks.first; task < tasks.end; ++task) {
      const Range channels = part_of(y.c, task % parts, parts, width);
      for_each_window(window, x, y, {task / parts, task / parts + 1},
                      [&](int pixel, const auto& for_taps) {
                        for (int c = channels.first; c < channels.end; c += width)
                          local_visit(pixel, c, for_taps);
                      });
    }
  });
}

template <int Packets = pooled_packets>
[[gnu::always_inline]] inline void for_pooled_packets(const auto& visit) {
#pragma GCC unroll 4
  for (int i = 0; i < Packets; ++i) visit(i);
}

/// `Packets` is less than pooled_packets only if it covers all the channels.
template <bool KeepsArgmax, int Packets>
[[gnu::flatten]] void max_pool(const Call& call) {
  const Bounds bounds = Bounds::of(call.problem);
  const int channels = call.problem.inputs[0].c;
  const float* x = input(call, 0);
  float* y = output(call, 0);
  float* argmax = output(call, 1);
  const auto pool = [=](int pixel, int c, const auto& for_taps) {
    Largest best[Packets];
    Packet sums[Packets]{};
    for_pooled_packets<Packets>([&](int i) {
      best[i] = {broadcast(-std::numeric_limits<float>::infinity()), broadcast(0)};
    });
    for_taps([&](int tap, int x_pixel) {
      for_pooled_packets<Packets>([&](int i) {
        const Packet value = load(x + x_pixel * channels + c + i * lanes);
        if constexpr (KeepsArgmax)
          best[i].place =
              best[i].value < value ? broadcast(static_cast<float>(tap)) : best[i].place;
        best[i].value = pmax(value, best[i].value);
        sums[i] += value;
      });
    });
    for_pooled_packets<Packets>([&](int i) {
      const int left = channels - c - i * lanes, at = pixel * channels + c + i * lanes;
      if (left > 0) store(y + at, bounds(or_nan(best[i].value, sums[i])), left);
      if (left > 0 && KeepsArgmax) store(argmax + at, best[i].place, left);
    });
  };
  pool_windows(call, op_of<op::MaxPool>(call.problem).window, pool);
}

/// What the sum of the window at a pixel of y is divided by.
float averaged_count(const op::AvgPool& op, const TensorType& x, const TensorType& y, int pixel) {
  return static_cast<float>(op.count_padding
                                ? op.window.area()
                                : op.window.taps_inside(pixel / y.w % y.h, pixel % y.w, x.h, x.w));
}

void average_pool(const Call& call) {
  const op::AvgPool op = op_of<op::AvgPool>(call.problem);
  const TensorType x_type = call.problem.inputs[0];
  const TensorType y_type = call.problem.outputs[0];
  const int channels = x_type.c;
  const float* x = input(call, 0);
  float* y = output(call);
  pool_windows(call, op.window, [=](int pixel, int c, const auto& for_taps) {
    Packet sums[pooled_packets]{};
    for_taps([&](int /*tap*/, int x_pixel) {
      for_pooled_packets([&](int i) { sums[i] += load(x + x_pixel * channels + c + i * lanes); });
    });
    const float count = averaged_count(op, x_type, y_type, pixel);
    for_pooled_packets([&](int i) {
      if (const int left = channels - c - i * lanes; left > 0)
        store(y + pixel * channels + c + i * lanes, sums[i] / count, left);
    });
  });
}

/// Adds share(index in dy, tap) to each pixel of each window.
void spread(const Call& call, const Window window, const auto& share) {
  const TensorType x_type = call.problem.outputs[0], y_type = call.problem.inputs[0];
  const int channels = x_type.c;
  float* dx = output(call);
  for_ranges(call.pool, x_type.n, x_type.sample_size(), [&](Range images) {
    for (int image = images.first; image < images.end; ++image) {
      clear(dx + image * x_type.sample_size(), x_type.sample_size());
      for_each_window(window, x_type, y_type, {image * y_type.h, (image + 1) * y_type.h},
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

void offer(const op::MaxPool& op, Offers& offers) {
  if (!Bounds::cover(offers.problem)) return;
  if (offers.problem.inputs[0].c <= 2 * lanes)
    offers.add("vector", op.keeps_argmax ? max_pool<true, 2> : max_pool<false, 2>);
  else
    offers.add("vector",
               op.keeps_argmax ? max_pool<true, pooled_packets> : max_pool<false, pooled_packets>);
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
