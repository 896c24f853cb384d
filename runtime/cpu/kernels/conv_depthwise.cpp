// Convolution with one filter for each channel. As a GEMM each group would be one column wide,
// so here the vectors run across the channels instead, over filters that are stored tap by tap.
#include "runtime/cpu/kernels/conv.h"
#include "runtime/cpu/kernels/conv_geometry.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// So many pixels share each load of a weight, and keep the adders busy.
constexpr int pixels_at_once = 4;

/// Calls work(first pixel, how many as a constant) over all of `count` pixels.
void for_pixel_groups(int count, const auto& work) {
  int pixel = 0;
  for (; pixel + pixels_at_once <= count; pixel += pixels_at_once)
    work(pixel, std::integral_constant<int, pixels_at_once>{});
  for (; pixel < count; ++pixel) work(pixel, std::integral_constant<int, 1>{});
}

class Depthwise {
 public:
  Depthwise(const Problem& problem, int threads, Workspace& workspace)
      : g(problem, threads, workspace),
        filters(workspace.take(static_cast<std::size_t>(g.filter_size) * g.y.c)) {}

 protected:
  void prepare(const Call& call) const {
    g.fill_tables();
    transpose(input(call, 1), g.filter_size, g.y.c, g.filter_size, filters, g.y.c);
  }

  ConvGeometry g;
  float* filters;
};

class DepthwiseConv : Depthwise {
 public:
  DepthwiseConv(const Problem& problem, int threads, Workspace& workspace)
      : Depthwise(problem, threads, workspace), affine(problem, workspace) {}

  void run(const Call& call) const {
    prepare(call);
    affine.prepare(call);
    const Bounds bounds = Bounds::of(call.problem);
    call.pool.for_each(g.chunks, [&](int chunk, int thread) {
      const float* x = g.read_chunk(input(call, 0), chunk, thread);
      const int channels = g.y.c;
      float* y = output(call) + g.windows(chunk).first * channels;
      const Window& window = g.conv.window;
      if (window.x.stride == 1 && window.x.dilation == 1 && g.y.w >= run_of_pixels) {
        if (window.x.size == 3) return slide<3>(x, y, g.windows(chunk).size(), bounds);
        if (window.x.size == 5) return slide<5>(x, y, g.windows(chunk).size(), bounds);
        if (window.x.size == 7) return slide<7>(x, y, g.windows(chunk).size(), bounds);
      }
      for_pixel_groups(g.windows(chunk).size(), [&](int first, auto count) {
        const float* patches[count];
        for (int p = 0; p < count; ++p) patches[p] = x + g.pixels[first + p];
        for (int c = 0; c < channels; c += lanes) {
          Packet sums[count]{};
          for (int tap = 0; tap < g.filter_size; ++tap) {
            const Packet weight = load(filters + tap * channels + c);
            for (int p = 0; p < count; ++p)
              sums[p] = pmadd(load(patches[p] + g.taps[tap] + c), weight, sums[p]);
          }
          for (int p = 0; p < count; ++p)
            store(y + (first + p) * channels + c,
                  bounds(pmadd(sums[p], load(affine.scale + c), load(affine.shift + c))),
                  channels - c);
        }
      });
    });
  }

 private:
  /// With the widest filter's row and one input, their sums fill 15 registers.
  static constexpr int run_of_pixels = 7;

  /// Neighbours in a row read nearly the same inputs, so each is loaded once for them all. The last
  /// run of a row overlaps the one before it.
  template <int Width>
  void slide(const float* x, float* y, int pixels, Bounds bounds) const {
    const int channels = g.y.c;
    for (int row = 0; row < pixels; row += g.y.w)
      for (int column = 0; column < g.y.w; column += run_of_pixels) {
        const int first = row + std::min(column, g.y.w - run_of_pixels);
        for (int c = 0; c < channels; c += lanes) {
          Packet sums[run_of_pixels]{};
          for (int tap = 0; tap < g.filter_size; tap += Width)
            add_row<Width>(x + g.pixels[first] + g.taps[tap] + c, filters + tap * channels + c,
                           channels, sums);
#pragma GCC unroll 8
          for (int p = 0; p < run_of_pixels; ++p)
            store(y + (first + p) * channels + c,
                  bounds(pmadd(sums[p], load(affine.scale + c), load(affine.shift + c))),
                  channels - c);
        }
      }
  }

  template <int Width>
  [[gnu::always_inline]] static void add_row(const float* x, const float* filter, int channels,
                                             Packet (&sums)[run_of_pixels]) {
    Packet weights[Width];
#pragma GCC unroll 8
    for (int k = 0; k < Width; ++k) weights[k] = load(filter + k * channels);
#pragma GCC unroll 16
    for (int i = 0; i < run_of_pixels + Width - 1; ++i, x += channels) {
      const Packet value = load(x);
#pragma GCC unroll 8
      for (int k = 0; k < Width; ++k)
        if (i >= k && i - k < run_of_pixels) sums[i - k] = pmadd(value, weights[k], sums[i - k]);
    }
  }

  Affine affine;
};

class DepthwiseGradInput : Depthwise {
 public:
  using Depthwise::Depthwise;

  void run(const Call& call) const {
    prepare(call);
    call.pool.for_each(g.chunks, [&](int chunk, int thread) {
      float* dx = g.begin_gradient(output(call), chunk, thread);
      const int channels = g.y.c;
      const float* dy = input(call, 0) + g.windows(chunk).first * channels;
      for (int pixel = 0; pixel < g.windows(chunk).size(); ++pixel, dy += channels)
        for (int tap = 0; tap < g.filter_size; ++tap) {
          float* to = dx + g.pixels[pixel] + g.taps[tap];
          const float* weights = filters + tap * channels;
          for (int c = 0; c < channels; c += lanes)
            store(to + c, pmadd(load(dy + c), load(weights + c), load(to + c)), channels - c);
        }
      g.end_gradient(output(call), chunk, thread);
    });
  }
};

class DepthwiseGradWeight {
 public:
  DepthwiseGradWeight(const Problem& problem, int threads, Workspace& workspace)
      : g(problem, threads, workspace), shares(g, threads, workspace) {}

  void run(const Call& call) const {
    g.fill_tables();
    call.pool.for_each(shares.tasks(), [&](int task, int thread) {
      clear(shares.sums[task], g.filter_size * g.y.c);
      for (int chunk = shares.chunks(g, task).first; chunk < shares.chunks(g, task).end; ++chunk)
        add_chunk(input(call, 0) + g.windows(chunk).first * g.y.c,
                  g.read_chunk(input(call, 1), chunk, thread), g.windows(chunk).size(),
                  shares.sums[task]);
    });
    shares.add_up_transposed(g, call);
  }

 private:
  void add_chunk(const float* dy, const float* x, int pixels, float* dw) const {
    const int channels = g.y.c;
    for_pixel_groups(pixels, [&](int first, auto count) {
      const float* patches[count];
      for (int p = 0; p < count; ++p) patches[p] = x + g.pixels[first + p];
      for (int c = 0; c < channels; c += lanes) {
        Packet gradients[count];
        for (int p = 0; p < count; ++p) gradients[p] = load(dy + (first + p) * channels + c);
        for (int tap = 0; tap < g.filter_size; ++tap) {
          Packet sum = broadcast(0);
          for (int p = 0; p < count; ++p)
            sum = pmadd(load(patches[p] + g.taps[tap] + c), gradients[p], sum);
          store(dw + tap * channels + c, load(dw + tap * channels + c) + sum, channels - c);
        }
      }
    });
  }

  ConvGeometry g;
  WeightGradientShares shares;
};

}  // namespace

void offer_depthwise(Offers& offers) {
  const Op& op = offers.problem.op;
  if (std::holds_alternative<op::Conv>(op))
    offer_with_workspace<DepthwiseConv>(offers, "depthwise");
  if (std::holds_alternative<op::ConvGradInput>(op))
    offer_with_workspace<DepthwiseGradInput>(offers, "depthwise");
  if (std::holds_alternative<op::ConvGradWeight>(op))
    offer_with_workspace<DepthwiseGradWeight>(offers, "depthwise");
}

}  // namespace convlet::cpu::CONVLET_ISA
