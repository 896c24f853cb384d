// A convolution in each direction as a matrix product C = A B whose operands are read straight from
// the images and filters. A dense layer is a 1x1 convolution of 1x1 images.
//
// An element's address is the sum of a part for its line of the operand, which a thread works out
// once, and a part for its place k in the sum. That keeps integer work out of the inner loop.
#pragma once

#include "runtime/cuda/kernels/normalize.h"
#include "runtime/cuda/kernels/windows.h"

namespace convlet::cuda {

/// One of the two parts of an address, and of the position that says whether it is on padding.
struct Spot {
  int offset = 0;
  int y = 0;
  int x = 0;
};

struct ConvShape {
  Sliding sliding;  // with y's height and width after any pool
  Divisor group_inputs, group_outputs;
  int groups;
  /// 1 if a 2x2 max-pool is fused, and else 0. Pixels of y are then listed window by window.
  int pooled;

  constexpr int x_channels() const { return groups * group_inputs.value(); }
  constexpr int y_channels() const { return groups * group_outputs.value(); }
  constexpr int filter_size() const { return sliding.window.area() * group_inputs.value(); }

  /// The corner of the filter, in x, for a pixel of y.
  constexpr Spot corner(int pixel, int group) const {
    const auto [line, column] = sliding.y_width.divide(pixel >> 2 * pooled);
    const auto [image, row] = sliding.y_height.divide(line);
    const int y = sliding.window.y.source((row << pooled) + (pixel >> 1 & pooled), 0);
    const int x = sliding.window.x.source((column << pooled) + (pixel & pooled), 0);
    return {((image * sliding.x_height.value() + y) * sliding.x_width.value() + x) * x_channels() +
                group * group_inputs.value(),
            y, x};
  }
  /// From that corner to an element of the filter.
  constexpr Spot element(int index) const {
    const auto [tap, c] = group_inputs.divide(index);
    const auto [ky, kx] = sliding.window_width.divide(tap);
    const int y = ky * sliding.window.y.dilation, x = kx * sliding.window.x.dilation;
    return {(y * sliding.x_width.value() + x) * x_channels() + c, y, x};
  }
  constexpr float under(const float* x, Spot a, Spot b) const {
    return is_below(a.y + b.y, sliding.x_height.value()) &&
                   is_below(a.x + b.x, sliding.x_width.value())
               ? x[a.offset + b.offset]
               : 0;
  }
};

// Each direction has A(i, k) and B(k, j), where C's row i begins, and whether an operand's
// neighbours in memory lie along k, so that neighbouring threads can load them.

/// i: pixel of y.   j: output channel.   k: element of the filter.
struct Forward : ConvShape {
  static constexpr bool a_along_k = true, b_along_k = true;

  constexpr Spot a_line(int group, int i) const { return corner(i, group); }
  constexpr Spot a_depth(int k) const { return element(k); }
  constexpr float a(const float* x, Spot line, Spot depth) const { return under(x, line, depth); }
  constexpr Spot b_line(int group, int j) const {
    return {(group * group_outputs.value() + j) * filter_size()};
  }
  static constexpr Spot b_depth(int /*group*/, int k) { return {k}; }
  static constexpr float b(const float* w, Spot line, Spot depth) {
    return w[line.offset + depth.offset];
  }
  constexpr int c_row(int group, int i) const {
    return i * y_channels() + group * group_outputs.value();
  }
};

/// i: pixel of x.   j: input channel.   k: tap and output channel.
/// It is `Plain` with no stride and no pool, and then needs no division for each element.
template <bool Plain>
struct GradInput : ConvShape {
  static constexpr bool a_along_k = true, b_along_k = false;
  const float* argmax = nullptr;

  constexpr int dy_offset(int y, int x) const {
    return (y * sliding.y_width.value() + x) * y_channels();
  }
  constexpr Spot a_line(int group, int i) const {
    const auto [line, column] = sliding.x_width.divide(i);
    const auto [image, row] = sliding.x_height.divide(line);
    const int y = row + sliding.window.y.pad_before, x = column + sliding.window.x.pad_before;
    return {dy_offset(image * sliding.y_height.value() + (Plain ? y : 0), Plain ? x : 0) +
                group * group_outputs.value(),
            y, x};
  }
  constexpr Spot a_depth(int k) const {
    const auto [tap, o] = group_outputs.divide(k);
    const auto [ky, kx] = sliding.window_width.divide(tap);
    const int y = -ky * sliding.window.y.dilation, x = -kx * sliding.window.x.dilation;
    return {(Plain ? dy_offset(y, x) : 0) + o, y, x};
  }
  constexpr float a(const float* dy, Spot line, Spot depth) const {
    const auto is_on_y = [&](int y, int x) {
      return is_below(y, sliding.y_height.value()) && is_below(x, sliding.y_width.value());
    };
    const int down = line.y + depth.y, across = line.x + depth.x;
    if constexpr (Plain) return is_on_y(down, across) ? dy[line.offset + depth.offset] : 0;
    if ((down | across) < 0) return 0;
    const auto [y, off_y] = sliding.stride_y.divide(down);
    const auto [x, off_x] = sliding.stride_x.divide(across);
    if ((off_y | off_x) != 0 || !is_on_y(y >> pooled, x >> pooled)) return 0;
    return through_pool(dy, argmax,
                        line.offset + depth.offset + dy_offset(y >> pooled, x >> pooled),
                        2 * (y & 1) + (x & 1));
  }
  static constexpr Spot b_line(int /*group*/, int j) { return {j}; }
  constexpr Spot b_depth(int group, int k) const {
    const auto [tap, o] = group_outputs.divide(k);
    return {(group * group_outputs.value() + o) * filter_size() + tap * group_inputs.value()};
  }
  static constexpr float b(const float* w, Spot line, Spot depth) {
    return w[line.offset + depth.offset];
  }
  constexpr int c_row(int group, int i) const {
    return i * x_channels() + group * group_inputs.value();
  }
};

/// i: output channel.   j: element of the filter.   k: pixel of y.
struct GradWeight : ConvShape {
  static constexpr bool a_along_k = false, b_along_k = false;
  const float* argmax = nullptr;

  constexpr Spot a_line(int group, int i) const { return {group * group_outputs.value() + i}; }
  /// Spot::y holds which of the four pixels of a window this is.
  constexpr Spot a_depth(int k) const { return {(k >> 2 * pooled) * y_channels(), k & 3}; }
  constexpr float a(const float* dy, Spot line, Spot depth) const {
    return through_pool(dy, argmax, line.offset + depth.offset, depth.y);
  }
  constexpr Spot b_line(int /*group*/, int j) const { return element(j); }
  constexpr Spot b_depth(int group, int k) const { return corner(k, group); }
  constexpr float b(const float* x, Spot line, Spot depth) const { return under(x, line, depth); }
  constexpr int c_row(int group, int i) const {
    return (group * group_outputs.value() + i) * filter_size();
  }
};

/// What follows a forward pass's sums in its kernel.
struct Epilogue {
  const float* bias = nullptr;
  Normalizer normalize{};  // with no weight if there is none
  Clamp clamp{};
  float* argmax = nullptr;

  CONVLET_DEVICE Affine of(int channel) const {
    const float added = bias != nullptr ? bias[channel] : 0;
    if (normalize.weight == nullptr) return {1, added};
    const ChannelNorm norm = normalize.of(channel);
    return {norm.scale, norm(added)};
  }

  /// Writes one channel of up to four pixels from `pixel` on, or if they are pooled, their largest.
  CONVLET_DEVICE void write(const ConvShape& shape, const Quad& sums, Affine affine, int pixel,
                            int pixels, int channel, float* y) const {
    const int first = (pixel >> 2 * shape.pooled) * shape.y_channels() + channel;
    Largest largest;
    CONVLET_UNROLL
    for (int r = 0; r < 4; ++r)
      if (shape.pooled != 0)
        largest.meet(affine(sums.at[r]), r);
      else if (pixel + r < pixels)
        y[first + r * shape.y_channels()] = clamp(affine(sums.at[r]));
    if (shape.pooled == 0) return;
    y[first] = clamp(largest.value);
    if (argmax != nullptr) argmax[first] = static_cast<float>(largest.tap);
  }
};

/// Adds up the parts that a sum was split into, and applies an epilogue that has no pool.
struct Finish {
  const float* parts;
  int part_count, part_size;
  Divisor channels;
  Epilogue epilogue;
  float* y;

  CONVLET_DEVICE void at(int i) const {
    float sum = 0;
    for (int part = 0; part < part_count; ++part) sum += parts[part * part_size + i];
    y[i] = epilogue.clamp(epilogue.of(channels.divide(i).remainder)(sum));
  }
};

}  // namespace convlet::cuda
