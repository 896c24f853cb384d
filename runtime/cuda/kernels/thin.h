// Products with a side so short that a tile would be nearly empty: a first layer, and a last one.
#pragma once

#include "runtime/cuda/kernels/column_sums.h"
#include "runtime/cuda/kernels/conv_operands.h"

namespace convlet::cuda {

/// A forward pass whose filters all fit shared memory. A thread takes four pixels, which may be a
/// window of the pool, in eight channels.
struct FirstLayer {
  static constexpr int most_weights = 2048;
  static constexpr int channels = 8;

  Forward shape;
  int pixels;
  Divisor octets;  // of the output channels
  const float* x = nullptr;
  const float* w = nullptr;
  float* y = nullptr;
  Epilogue epilogue{};

  CONVLET_DEVICE void run(int block) const {
    CONVLET_SHARED Quad filters[most_weights / 4];  // element by element
    const int size = shape.filter_size();
    each_thread([&](int thread) {
      for (int i = thread; i < size * octets.value() * channels; i += block_threads) {
        const auto [element, octet] = octets.divide(i / channels);
        const int o = octet * channels + i % channels;
        filters[i / 4].at[i % 4] = o < shape.y_channels() ? w[o * size + element] : 0;
      }
    });
    each_thread([&](int thread) {
      const auto [four, octet] = octets.divide(block * block_threads + thread);
      if (4 * four >= pixels) return;
      Spot corners[4];
      CONVLET_UNROLL
      for (int r = 0; r < 4; ++r) corners[r] = shape.corner(smaller(4 * four + r, pixels - 1), 0);
      Quad sums[channels]{};
      for (int element = 0; element < size; ++element) {
        const Spot spot = shape.element(element);
        const int first = 2 * (element * octets.value() + octet);
        const Quad weights[]{filters[first], filters[first + 1]};
        CONVLET_UNROLL
        for (int r = 0; r < 4; ++r) {
          const float value = shape.under(x, corners[r], spot);
          CONVLET_UNROLL
          for (int s = 0; s < channels; ++s) sums[s].at[r] += value * weights[s / 4].at[s % 4];
        }
      }
      CONVLET_UNROLL
      for (int s = 0; s < channels; ++s)
        if (const int o = octet * channels + s; o < shape.y_channels())
          epilogue.write(shape, sums[s], epilogue.of(o), 4 * four, pixels, o, y);
    });
  }
};

/// A weight gradient as sums down the rows of dy. A column is nine elements of one channel's
/// filter. Behind a max-pool it visits only each window's maximum, which is a quarter of the work.
struct PatchGradient {
  static constexpr int count = 9;

  ConvShape shape;
  Divisor channels;
  const float* dy = nullptr;
  const float* x = nullptr;
  const float* argmax = nullptr;
  float* dw = nullptr;

  struct Column {
    int channel, group;
    Spot elements[count];
  };
  CONVLET_DEVICE Column column(int c) const {
    const auto [nine, channel] = channels.divide(c);
    Column found{channel, shape.group_outputs.divide(channel).quotient, {}};
    CONVLET_UNROLL
    for (int e = 0; e < count; ++e)
      found.elements[e] = shape.element(smaller(nine * count + e, shape.filter_size() - 1));
    return found;
  }
  CONVLET_DEVICE void add(const Column& column, int row, Sums<count>& sums) const {
    const int i = row * channels.value() + column.channel;
    const Spot corner =
        shape.corner(argmax != nullptr ? 4 * row + static_cast<int>(argmax[i]) : row, column.group);
    CONVLET_UNROLL
    for (int e = 0; e < count; ++e)
      sums.at[e] += dy[i] * shape.under(x, corner, column.elements[e]);
  }
  CONVLET_DEVICE void finish(int /*band*/, int c, const Sums<count>& sums) const {
    const auto [nine, channel] = channels.divide(c);
    CONVLET_UNROLL
    for (int e = 0; e < count; ++e)
      if (nine * count + e < shape.filter_size())
        dw[channel * shape.filter_size() + nine * count + e] = sums.at[e];
  }
};

/// A dense layer with few outputs. A block takes a sample, and 32 threads each output.
struct DenseRow {
  const float* x;
  const float* w;
  float* y;
  int inputs, outputs;
  Epilogue epilogue;

  CONVLET_DEVICE void run(int sample) const {
    for (int first = 0; first < outputs; first += rows_per_block)
      sum_along_rows<1>(
          inputs, outputs - first,
          [&](int row, int i, Sums<1>& sum) {
            sum.at[0] += x[sample * inputs + i] * w[(first + row) * inputs + i];
          },
          [&](int row, int lane, const Sums<1>& sum) {
            if (lane == 0)
              y[sample * outputs + first + row] =
                  epilogue.clamp(epilogue.of(first + row)(sum.at[0]));
          });
  }
};

/// Either gradient of such a layer: dy, read along its rows or down its columns, times `b`.
struct DenseGradient {
  const float* dy;
  const float* b;
  float* c;
  int row_stride, depth_stride, depth;
  Divisor columns;

  CONVLET_DEVICE void at(int i) const {
    const auto [row, column] = columns.divide(i);
    float sum = 0;
    for (int k = 0; k < depth; ++k)
      sum += dy[row * row_stride + k * depth_stride] * b[k * columns.value() + column];
    c[i] = sum;
  }
};

}  // namespace convlet::cuda
