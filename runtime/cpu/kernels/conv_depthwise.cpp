// Convolution with one filter for each channel. As a GEMM each group would be one column wide, so
// here the vectors run across the channels instead, over filters that are stored tap by tap.
//
// All three ops take a run of pixels from a line at a time. Neighbours read nearly the same inputs,
// so each is loaded once for them all. Taps that lie on padding are passed over.
#include "runtime/cpu/kernels/conv.h"
#include "runtime/cpu/kernels/conv_geometry.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// The sums of 7 pixels, a row of the widest filter and one input fill 15 registers.
constexpr int run_of_pixels = 7;

/// Slides `Taps` neighbouring taps of a filter's row over a run of pixels. Slide<1, 0> serves any
/// filter: it takes one tap at a time, and its stride at run time.
template <int Taps, int Stride>
struct Slide {
  static constexpr int taps = Taps;

  /// Calls visit(input, tap, pixel of the run) for the inputs that lie on the line.
  [[gnu::always_inline]] static void over(const float* line, int width, int channels, int first,
                                          int stride, const auto& visit) {
    constexpr int apart = std::max(Stride, 1);
    const int step = Stride == 0 ? stride : 1;
#pragma GCC unroll 32
    for (int i = 0; i < (run_of_pixels - 1) * apart + Taps; ++i) {
      const int column = first + i * step;
      if (static_cast<unsigned>(column) >= static_cast<unsigned>(width)) continue;
      const Packet value = load(line + column * channels);
#pragma GCC unroll 8
      for (int tap = 0; tap < Taps; ++tap)
        if (i >= tap && (i - tap) % apart == 0 && (i - tap) / apart < run_of_pixels)
          visit(value, tap, (i - tap) / apart);
    }
  }
};

void with_slide_for(const WindowAxis& axis, const auto& work) {
  if (axis.dilation == 1 && axis.stride == 1) {
    if (axis.size == 3) return work(Slide<3, 1>{});
    if (axis.size == 5) return work(Slide<5, 1>{});
    if (axis.size == 7) return work(Slide<7, 1>{});
  }
  if (axis.dilation == 1 && axis.stride == 2) {
    if (axis.size == 3) return work(Slide<3, 2>{});
    if (axis.size == 5) return work(Slide<5, 2>{});
  }
  work(Slide<1, 0>{});
}

[[gnu::always_inline]] inline void for_run(const auto& visit) {
#pragma GCC unroll 8
  for (int pixel = 0; pixel < run_of_pixels; ++pixel) visit(pixel);
}

/// The forward pass, or the input gradient. With stride s, the gradient is s convolutions of dy
/// along each axis. Each uses every s-th tap of the flipped filter, and writes every s-th pixel.
class Depthwise {
 public:
  Depthwise(const Problem& problem, int threads, Workspace& workspace)
      : forward(std::holds_alternative<op::Conv>(problem.op)),
        in(problem.inputs[0]),
        out(problem.outputs[0]),
        window(ConvShape(problem).conv.window),
        filters(workspace.for_weights().take(static_cast<std::size_t>(window.area()) * out.c)),
        affine(problem, workspace.for_weights()),
        lists(workspace.take_slots<Taps>(threads, window.area())) {}

  void pack(const Call& call) const {
    affine.prepare(call);
    const float* weights = input(call, 1);
    const int area = window.area();
    for (int c = 0; c < out.c; ++c)
      for (int tap = 0; tap < area; ++tap)
        filters[(forward ? tap : area - 1 - tap) * out.c + c] = *weights++ * affine.scale[c];
  }

  void run(const Call& call) const {
    const int parts = range_count(call.pool, out.n * out.h, out.w * out.c);
    call.pool.for_each(parts, [&](int part, int thread) {
      const Range lines = part_of(out.n * out.h, part, parts);
      for (int line = lines.first; line < lines.end; ++line)
        if (forward || window.x.stride == 1)
          with_slide_for(window.x, [&](auto slide) {
            run_line<decltype(slide), false>(call, line, lists[thread]);
          });
        else
          run_line<Slide<1, 1>, true>(call, line, lists[thread]);
    });
  }

 private:
  /// Where a tap of the packed filter reads, for a pixel of the result. For the gradient, that has
  /// yet to be divided by the stride.
  int source(const WindowAxis& axis, int pixel, int tap) const {
    return forward ? axis.source(pixel, tap)
                   : pixel + axis.pad_before - (axis.size - 1 - tap) * axis.dilation;
  }

  /// Taps of the filter that go together, and where they read for a run's first pixel.
  struct Taps {
    const float* weights;
    const float* line;
    int column;
  };

  template <class Slide, bool Spreads>
  [[gnu::noinline]] void run_line(const Call& call, int line, Taps* taps) const {
    const int channels = out.c;
    const int phases = Spreads ? window.x.stride : 1;
    const int stride = forward ? window.x.stride : 1;
    const Bounds bounds = Bounds::of(call.problem);
    for (int phase = 0; phase < phases; ++phase) {
      const Taps* const end = list_taps(input(call, 0), line, phase, Slide::taps, taps);
      for (int first = 0; first * phases + phase < out.w; first += run_of_pixels) {
        const int pixels = divide_up(out.w - phase, phases) - first;
        float* const y = output(call) + (line * out.w + first * phases + phase) * channels;
        for (int c = 0; c < channels; c += lanes) {
          look_ahead(call.buffers.lookahead, 4);
          Packet sums[run_of_pixels];
          for_run([&](int pixel) { sums[pixel] = load(affine.shift + c); });
          for (const Taps* some = taps; some != end; ++some) {
            Packet weights[Slide::taps];
#pragma GCC unroll 8
            for (int tap = 0; tap < Slide::taps; ++tap)
              weights[tap] = load(some->weights + tap * channels + c);
            Slide::over(some->line + c, in.w, channels, some->column + first * stride, stride,
                        [&](Packet x, int tap, int pixel) {
                          sums[pixel] = pmadd(x, weights[tap], sums[pixel]);
                        });
          }
          for_run([&](int pixel) {
            if (pixel < pixels)
              store(y + pixel * phases * channels + c, bounds(sums[pixel]), channels - c);
          });
        }
      }
    }
  }

  Taps* list_taps(const float* images, int line, int phase, int together, Taps* taps) const {
    const int down = forward ? 1 : window.y.stride;
    const int across = forward ? 1 : window.x.stride;
    for (int ky = 0; ky < window.y.size; ++ky) {
      const int row = source(window.y, line % out.h, ky);
      if (row < 0 || row % down != 0 || row / down >= in.h) continue;
      for (int kx = 0; kx < window.x.size; kx += together)
        if (const int column = source(window.x, phase, kx); column % across == 0)
          *taps++ = {filters + (ky * window.x.size + kx) * out.c,
                     images + in.index(line / out.h, row / down, 0, 0), column / across};
    }
    return taps;
  }

  bool forward;
  TensorType in, out;
  Window window;
  float* filters;
  Affine affine;
  Slots<Taps> lists;
};

class DepthwiseGradWeight : ConvShape {
 public:
  DepthwiseGradWeight(const Problem& problem, int /*threads*/, Workspace& workspace)
      : ConvShape(problem),
        size(conv.window.area() * y.c),
        parts(parts_of_sum(problem, y.rows() / 48, y.n * y.h)),
        sums(workspace.take_slots(parts, size)) {}

  void run(const Call& call) const {
    call.pool.for_each(parts, [&](int part, int /*thread*/) {
      clear(sums[part], size);
      const Range lines = part_of(y.n * y.h, part, parts);
      for (int line = lines.first; line < lines.end; ++line)
        with_slide_for(conv.window.x,
                       [&](auto slide) { add_line<decltype(slide)>(call, line, sums[part]); });
    });
    for_ranges(call.pool, parts > 1 ? divide_up(size, lanes) : 0, lanes * parts,
               [&](Range packets) {
                 for (int part = 1; part < parts; ++part)
                   for (int i = packets.first * lanes; i < packets.end * lanes; i += lanes)
                     store(sums[0] + i, load(sums[0] + i) + load(sums[part] + i), size - i);
               });
    transpose(sums[0], y.c, conv.window.area(), y.c, output(call), conv.window.area());
  }

 private:
  template <class Slide>
  [[gnu::noinline]] void add_line(const Call& call, int line, float* dw) const {
    const Window window = conv.window;
    const int channels = y.c;
    const float* const image = input(call, 1) + x.index(line / y.h, 0, 0, 0);
    const int top = window.y.source(line % y.h, 0);
    for (int first = 0; first < y.w; first += run_of_pixels) {
      const float* dy = input(call, 0) + (line * y.w + first) * channels;
      for (int c = 0; c < channels; c += lanes) {
        look_ahead(call.buffers.lookahead, 4);
        Packet gradients[run_of_pixels];
        for_run([&](int pixel) {
          gradients[pixel] = first + pixel < y.w ? load(dy + pixel * channels + c) : broadcast(0);
        });
        for (int ky = 0, row = top; ky < window.y.size; ++ky, row += window.y.dilation)
          for (int kx = 0; kx < window.x.size && row >= 0 && row < x.h; kx += Slide::taps) {
            Packet totals[Slide::taps]{};
            Slide::over(image + row * x.w * channels + c, x.w, channels, window.x.source(first, kx),
                        window.x.stride, [&](Packet value, int tap, int pixel) {
                          totals[tap] = pmadd(value, gradients[pixel], totals[tap]);
                        });
            float* to = dw + (ky * window.x.size + kx) * channels + c;
#pragma GCC unroll 8
            for (int tap = 0; tap < Slide::taps; ++tap, to += channels)
              store(to, load(to) + totals[tap], channels - c);
          }
      }
    }
  }

  int size;
  int parts;
  Slots<float> sums;  // by part of the batch
};

}  // namespace

void offer_depthwise(Offers& offers) {
  if (std::holds_alternative<op::ConvGradWeight>(offers.problem.op))
    offer_with_workspace<DepthwiseGradWeight>(offers, "depthwise");
  else
    offer_with_workspace<Depthwise>(offers, "depthwise");
}

}  // namespace convlet::cpu::CONVLET_ISA
