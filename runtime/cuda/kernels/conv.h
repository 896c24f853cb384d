// Convolution with no library: a tiled matrix product, for any of conv_operands.h's directions.
//
// A block computes a tile of the result, and each of its threads 8×8 or 4×4 of that in registers,
// from slices of both operands in shared memory. The next slice is fetched meanwhile, into a second
// buffer. A long sum with few tiles, as a weight gradient has, can be split into parts.
#pragma once

#include <type_traits>

#include "runtime/cuda/kernels/conv_operands.h"

namespace convlet::cuda {

constexpr int tile_depth = 8;

/// The same for every shape of tile.
template <class Direction>
struct TiledProduct {
  Direction direction;
  int m, n, k;
  int part_depth, parts;
  Divisor column_tiles, row_tiles, groups;  // a block's number counts through these, then the parts
  const float* a = nullptr;
  const float* b = nullptr;
  float* c = nullptr;
  Epilogue epilogue{};
  float* partial_sums = nullptr;
  /// A counter for each tile, whose last block then adds up the parts. If null, the kernel Finish
  /// adds them.
  unsigned* arrivals = nullptr;
};

template <class Direction, int Rows, int Columns>
struct TiledConv : TiledProduct<Direction> {
  static constexpr int rows = Rows, columns = Columns;
  static constexpr int side = Rows * Columns == 64 * block_threads ? 8 : 4;
  static constexpr int quads = side / 4;
  static constexpr int threads_down = Rows / side, threads_across = Columns / side;
  static_assert(threads_down * threads_across == block_threads);

  /// A thread's share of bringing one operand into shared memory: one k, on every 32nd line.
  template <int Lines, bool AlongK>
  struct Loader {
    static constexpr int count = Lines / 32;
    Spot lines[count];
    float values[count];

    static constexpr int step(int thread) { return AlongK ? thread % tile_depth : thread / 32; }
    static constexpr int line(int thread) { return AlongK ? thread / tile_depth : thread % 32; }
    template <class Slice>
    CONVLET_DEVICE void store(Slice& slice, int thread) const {
      CONVLET_UNROLL
      for (int r = 0; r < count; ++r)
        slice[step(thread)][line(thread) / 4 + 8 * r].at[line(thread) % 4] = values[r];
    }
  };
  using ALoader = Loader<Rows, Direction::a_along_k>;
  using BLoader = Loader<Columns, Direction::b_along_k>;
  // The extra quad avoids bank conflicts between the threads that store one line.
  using ASlice = Quad[tile_depth][Rows / 4 + 1];
  using BSlice = Quad[tile_depth][Columns / 4 + 1];

  struct Registers {
    ALoader a;
    BLoader b;
    Quad sums[quads][side];  // each for four rows of a column
  };
  struct Tile {
    int group, first_i, first_j;
  };

  CONVLET_DEVICE void run(int block) const {
    CONVLET_SHARED ASlice a_slices[2];
    CONVLET_SHARED BSlice b_slices[2];
    const Divisor::Parts by_column = this->column_tiles.divide(block);
    const Divisor::Parts by_row = this->row_tiles.divide(by_column.quotient);
    const Divisor::Parts by_group = this->groups.divide(by_row.quotient);
    const Tile tile{by_group.remainder, by_row.remainder * Rows, by_column.remainder * Columns};
    const int part = by_group.quotient;
    const int start = part * this->part_depth;
    const int end = smaller(start + this->part_depth, this->k);

    PerThread<Registers> own;
    const auto store = [&](int thread, int buffer) {
      own[thread].a.store(a_slices[buffer], thread);
      own[thread].b.store(b_slices[buffer], thread);
    };
    each_thread([&](int thread) {
      find_lines(tile, thread, own[thread]);
      fetch(tile, thread, start, end, own[thread]);
      store(thread, 0);
    });
    CONVLET_ROLLED
    for (int first_k = start, buffer = 0; first_k < end; first_k += tile_depth, buffer ^= 1)
      each_thread([&](int thread) {
        fetch(tile, thread, first_k + tile_depth, end, own[thread]);
        if (row_of(tile, thread, 0) < this->m && column_of(tile, thread, 0) < this->n)
          multiply(a_slices[buffer], b_slices[buffer], thread, own[thread]);
        store(thread, buffer ^ 1);
      });
    if (this->parts > 1 && !merge_parts(tile, block, part, own)) return;
    each_thread([&](int thread) { write(tile, thread, own[thread]); });
  }

 private:
  // A thread's quads are spread over the tile, so that its neighbours' lie next to them.
  static constexpr int row_of(Tile tile, int thread, int quad) {
    return tile.first_i + 4 * (quad * threads_down + thread / threads_across);
  }
  static constexpr int column_of(Tile tile, int thread, int s) {
    return tile.first_j + 4 * (s / 4 * threads_across + thread % threads_across) + s % 4;
  }

  /// Lines past the end repeat the last one. Their sums are never written.
  CONVLET_DEVICE void find_lines(Tile tile, int thread, Registers& own) const {
    CONVLET_UNROLL
    for (int r = 0; r < ALoader::count; ++r)
      own.a.lines[r] = this->direction.a_line(
          tile.group, smaller(tile.first_i + ALoader::line(thread) + 32 * r, this->m - 1));
    CONVLET_UNROLL
    for (int r = 0; r < BLoader::count; ++r)
      own.b.lines[r] = this->direction.b_line(
          tile.group, smaller(tile.first_j + BLoader::line(thread) + 32 * r, this->n - 1));
  }

  /// Past the end of the sum, both repeat their last k, and the one with fewer lines is zeroed.
  CONVLET_DEVICE void fetch(Tile tile, int thread, int first_k, int end, Registers& own) const {
    const Direction& direction = this->direction;
    const int a_k = first_k + ALoader::step(thread), b_k = first_k + BLoader::step(thread);
    const Spot a_depth = direction.a_depth(smaller(a_k, end - 1));
    const Spot b_depth = direction.b_depth(tile.group, smaller(b_k, end - 1));
    CONVLET_UNROLL
    for (int r = 0; r < ALoader::count; ++r)
      own.a.values[r] =
          Rows >= Columns || a_k < end ? direction.a(this->a, own.a.lines[r], a_depth) : 0;
    CONVLET_UNROLL
    for (int r = 0; r < BLoader::count; ++r)
      own.b.values[r] =
          Rows < Columns || b_k < end ? direction.b(this->b, own.b.lines[r], b_depth) : 0;
  }

  CONVLET_DEVICE static void multiply(const ASlice& a_slice, const BSlice& b_slice, int thread,
                                      Registers& own) {
    CONVLET_UNROLL
    for (int step = 0; step < tile_depth; ++step) {
      Quad a[quads], b[quads];
      CONVLET_UNROLL
      for (int q = 0; q < quads; ++q) {
        a[q] = a_slice[step][q * threads_down + thread / threads_across];
        b[q] = b_slice[step][q * threads_across + thread % threads_across];
      }
      CONVLET_UNROLL
      for (int r = 0; r < side; ++r) {
        CONVLET_UNROLL
        for (int s = 0; s < side; ++s)
          own.sums[r / 4][s].at[r % 4] += a[r / 4].at[r % 4] * b[s / 4].at[s % 4];
      }
    }
  }

  /// Calls visit(index in C, sum) for those of a thread's sums that are in C.
  template <class Visit>
  CONVLET_DEVICE void for_sums(Tile tile, int thread, Registers& own, const Visit& visit) const {
    CONVLET_UNROLL
    for (int r = 0; r < side; ++r) {
      const int i = row_of(tile, thread, r / 4) + r % 4;
      CONVLET_UNROLL
      for (int s = 0; s < side; ++s)
        if (const int j = column_of(tile, thread, s); i < this->m && j < this->n)
          visit(this->direction.c_row(tile.group, i) + j, own.sums[r / 4][s].at[r % 4]);
    }
  }

  /// Adds up the parts of a split sum. Returns whether this block now has the whole sums.
  CONVLET_DEVICE bool merge_parts(Tile tile, int block, int part, PerThread<Registers>& own) const {
    const int size = this->groups.value() * this->m * this->n;
    const int tiles = this->groups.value() * this->row_tiles.value() * this->column_tiles.value();
    each_thread([&](int thread) {
      for_sums(tile, thread, own[thread], [&](int index, float& sum) {
        this->partial_sums[part * size + index] = sum;
        sum = 0;
      });
    });
    if (this->arrivals == nullptr ||
        !arrives_last(this->arrivals + block - part * tiles, this->parts))
      return false;
    each_thread([&](int thread) {
      CONVLET_ROLLED
      for (int from = 0; from < this->parts * size; from += size)
        for_sums(tile, thread, own[thread], [&](int index, float& sum) {
          sum += from_other_block(this->partial_sums + from + index);
        });
    });
    return true;
  }

  CONVLET_DEVICE void write(Tile tile, int thread, Registers& own) const {
    if constexpr (std::is_same_v<Direction, Forward>) {
      CONVLET_UNROLL
      for (int s = 0; s < side; ++s) {
        if (column_of(tile, thread, s) >= this->n) continue;
        const int channel = tile.group * this->n + column_of(tile, thread, s);
        const Affine affine = this->epilogue.of(channel);
        CONVLET_UNROLL
        for (int q = 0; q < quads; ++q)
          if (const int i = row_of(tile, thread, q); i < this->m)
            this->epilogue.write(this->direction, own.sums[q][s], affine, i, this->m, channel,
                                 this->c);
      }
    } else {
      for_sums(tile, thread, own, [&](int index, const float& sum) { this->c[index] = sum; });
    }
  }
};

// The narrow tile is 64 along the side that has the channels.
template <class Direction>
using SmallTiles = TiledConv<Direction, 64, 64>;
template <class Direction>
using SquareTiles = TiledConv<Direction, 128, 128>;
template <class Direction>
using NarrowTiles = std::conditional_t<Direction::a_along_k, TiledConv<Direction, 256, 64>,
                                       TiledConv<Direction, 64, 256>>;

}  // namespace convlet::cuda
