// Convolution with no library and no workspace: a tiled matrix product whose operands are read
// straight from the images and filters. A dense layer is a 1x1 convolution of 1x1 images.
//
// A block computes 64×64 of the result, and each of its threads 4×4 of that in registers, from
// slices of both operands that the block has brought into shared memory. A long sum with a small
// result, as a weight gradient is, can be split into parts for Finish to add up.
#pragma once

#include "runtime/cuda/kernels/windows.h"

namespace convlet::cuda {

struct ConvShape {
  Sliding sliding;
  Divisor group_inputs, group_outputs;
  int groups;

  constexpr int filter_size() const { return sliding.window.area() * group_inputs.value(); }
  constexpr int x_index(int pixel, int group, int c) const {
    return (pixel * groups + group) * group_inputs.value() + c;
  }
  constexpr int y_index(int pixel, int group, int o) const {
    return (pixel * groups + group) * group_outputs.value() + o;
  }
  constexpr int w_index(int group, int o, int element) const {
    return (group * group_outputs.value() + o) * filter_size() + element;
  }
  /// The input under one element of the filter.
  constexpr float patch(const float* x, int group, int y_pixel, int element) const {
    const auto [tap, c] = group_inputs.divide(element);
    const int source = sliding.source(y_pixel, tap);
    return source >= 0 ? x[x_index(source, group, c)] : 0;
  }
};

// Each direction says what A(i, k) and B(k, j) are, where C(i, j) goes, and whether an operand's
// neighbours in memory lie along k, so that neighbouring threads can load them.

/// i: pixel of y.   j: output channel.   k: element of the filter.
struct Forward : ConvShape {
  static constexpr bool a_along_k = true, b_along_k = true;
  constexpr float a(const float* x, int group, int i, int k) const { return patch(x, group, i, k); }
  constexpr float b(const float* w, int group, int j, int k) const {
    return w[w_index(group, j, k)];
  }
  constexpr int c(int group, int i, int j) const { return y_index(i, group, j); }
};

/// i: pixel of x.   j: input channel.   k: tap and output channel.
struct GradInput : ConvShape {
  static constexpr bool a_along_k = true, b_along_k = false;
  constexpr float a(const float* dy, int group, int i, int k) const {
    const auto [tap, o] = group_outputs.divide(k);
    const int target = sliding.target(i, tap);
    return target >= 0 ? dy[y_index(target, group, o)] : 0;
  }
  constexpr float b(const float* w, int group, int j, int k) const {
    const auto [tap, o] = group_outputs.divide(k);
    return w[w_index(group, o, tap * group_inputs.value() + j)];
  }
  constexpr int c(int group, int i, int j) const { return x_index(i, group, j); }
};

/// i: output channel.   j: element of the filter.   k: pixel of y.
struct GradWeight : ConvShape {
  static constexpr bool a_along_k = false, b_along_k = false;
  constexpr float a(const float* dy, int group, int i, int k) const {
    return dy[y_index(k, group, i)];
  }
  constexpr float b(const float* x, int group, int j, int k) const { return patch(x, group, k, j); }
  constexpr int c(int group, int i, int j) const { return w_index(group, i, j); }
};

constexpr int tile_side = 64;
constexpr int tile_depth = 16;

template <class Direction>
struct TiledConv {
  static constexpr int per_thread = 4;
  static constexpr int threads_across = tile_side / per_thread;
  using Slice = float[tile_depth][tile_side + 1];  // the odd length keeps a column out of one bank
  struct Sums {
    float at[per_thread][per_thread];
  };

  Direction direction;
  int m, n, k;
  int part_depth, part_size;
  Divisor column_tiles, row_tiles, groups;  // a block's number counts through these, then the parts
  const float* a = nullptr;
  const float* b = nullptr;
  float* c = nullptr;
  const float* bias = nullptr;
  Clamp clamp{};

  template <bool AlongK, class Read>
  CONVLET_DEVICE static void load(Slice& slice, int thread, int lines, int depth,
                                  const Read& read) {
    CONVLET_UNROLL
    for (int e = thread; e < thread + tile_depth * tile_side; e += block_threads) {
      const int line = AlongK ? e / tile_depth : e % tile_side;
      const int step = AlongK ? e % tile_depth : e / tile_side;
      slice[step][line] = line < lines && step < depth ? read(line, step) : 0;
    }
  }

  CONVLET_DEVICE void run(int block) const {
    CONVLET_SHARED Slice a_slice;
    CONVLET_SHARED Slice b_slice;
    const Divisor::Parts by_column = column_tiles.divide(block);
    const Divisor::Parts by_row = row_tiles.divide(by_column.quotient);
    const int first_i = by_row.remainder * tile_side;
    const int first_j = by_column.remainder * tile_side;
    const int group = groups.divide(by_row.quotient).remainder;
    const int part = groups.divide(by_row.quotient).quotient;
    const int end = (part + 1) * part_depth < k ? (part + 1) * part_depth : k;

    PerThread<Sums> sums;
    for (int first_k = part * part_depth; first_k < end; first_k += tile_depth) {
      each_thread([&](int thread) {
        load<Direction::a_along_k>(
            a_slice, thread, m - first_i, end - first_k,
            [&](int i, int step) { return direction.a(a, group, first_i + i, first_k + step); });
        load<Direction::b_along_k>(
            b_slice, thread, n - first_j, end - first_k,
            [&](int j, int step) { return direction.b(b, group, first_j + j, first_k + step); });
      });
      each_thread([&](int thread) {
        if (first_i + thread / threads_across >= m || first_j + thread % threads_across >= n)
          return;
        CONVLET_UNROLL
        for (int step = 0; step < tile_depth; ++step)
          for_own_elements(thread, sums[thread], [&](int i, int j, float& sum) {
            sum += a_slice[step][i] * b_slice[step][j];
          });
      });
    }
    each_thread([&](int thread) {
      for_own_elements(thread, sums[thread], [&](int i, int j, const float& sum) {
        if (first_i + i >= m || first_j + j >= n) return;
        c[part * part_size + direction.c(group, first_i + i, first_j + j)] =
            clamp(bias != nullptr ? sum + bias[group * n + first_j + j] : sum);
      });
    });
  }

  /// A thread's elements are spread over the tile, so that its neighbours' lie next to them.
  template <class Visit>
  CONVLET_DEVICE static void for_own_elements(int thread, Sums& sums, const Visit& visit) {
    CONVLET_UNROLL
    for (int r = 0; r < per_thread; ++r) {
      CONVLET_UNROLL
      for (int s = 0; s < per_thread; ++s)
        visit(thread / threads_across + r * threads_across,
              thread % threads_across + s * threads_across, sums.at[r][s]);
    }
  }
};

}  // namespace convlet::cuda
