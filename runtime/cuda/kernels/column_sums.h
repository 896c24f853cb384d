// Sums down the columns of a matrix, always in the same order. A block takes up to 32 columns of
// one band of rows, and the last block to finish adds up the bands.
//
// `Terms` says what is summed: `count` sums for each column, by add(column(c), row, sums), which
// finish(band, c, sums) then stores.
#pragma once

#include "runtime/cuda/kernels/tree.h"

namespace convlet::cuda {

struct Bands {
  int rows, columns;
  int band_rows, count;
  int width_bits;  // a block has 2^width_bits columns
  Divisor column_blocks;
  float* partial_sums = nullptr;  // null if each band is a result of its own
  unsigned* arrivals = nullptr;   // one for each block of columns
};

template <class Terms>
struct ColumnSums {
  using Total = Sums<Terms::count>;

  Bands bands;
  Terms terms;

  CONVLET_DEVICE void run(int block) const {
    CONVLET_SHARED Total slots[block_threads];
    const Divisor::Parts place = bands.column_blocks.divide(block);
    const int band = place.quotient;
    const int width = 1 << bands.width_bits;
    const int stride = block_threads >> bands.width_bits;
    const auto column_of = [&](int thread) {
      return place.remainder * width + (thread & (width - 1));
    };
    const auto has_total = [&](int thread) {
      return thread < width && column_of(thread) < bands.columns;
    };
    const auto partial = [&](int of_band, int i, int thread) {
      return bands.partial_sums + (of_band * Terms::count + i) * bands.columns + column_of(thread);
    };

    each_thread([&](int thread) {
      slots[thread] = column_of(thread) < bands.columns
                          ? sum_rows(column_of(thread), band, thread >> bands.width_bits, stride)
                          : Total{};
    });
    add_by_halves(slots, width);
    if (bands.partial_sums != nullptr) {
      each_thread([&](int thread) {
        for (int i = 0; i < Terms::count && has_total(thread); ++i)
          *partial(band, i, thread) = slots[thread].at[i];
      });
      if (!arrives_last(bands.arrivals + place.remainder, bands.count)) return;
      each_thread([&](int thread) {
        Total total{};
        for (int other = thread >> bands.width_bits;
             other < bands.count && column_of(thread) < bands.columns; other += stride) {
          CONVLET_UNROLL
          for (int i = 0; i < Terms::count; ++i)
            total.at[i] += from_other_block(partial(other, i, thread));
        }
        slots[thread] = total;
      });
      add_by_halves(slots, width);
    }
    each_thread([&](int thread) {
      if (has_total(thread)) terms.finish(band, column_of(thread), slots[thread]);
    });
  }

 private:
  /// Sums in short runs, which keeps the sum accurate when there is no workspace and one band is
  /// the whole batch.
  CONVLET_DEVICE Total sum_rows(int c, int band, int lane, int stride) const {
    constexpr int run_rows = 128;
    const auto column = terms.column(c);
    const int end = smaller((band + 1) * bands.band_rows, bands.rows);
    Total total{};
    for (int first = band * bands.band_rows + lane; first < end; first += run_rows * stride) {
      Total run{};
      for (int row = first; row < smaller(first + run_rows * stride, end); row += stride)
        terms.add(column, row, run);
      total += run;
    }
    return total;
  }
};

/// The terms a, or a · b. With a row of results for each band, the sums are over each sample's
/// pixels.
struct Values {
  static constexpr int count = 1;

  const float* a;
  const float* b;  // or null
  float* results;
  int columns;
  int results_stride;  // from band to band
  float scale;

  static constexpr int column(int c) { return c; }
  CONVLET_DEVICE void add(int c, int row, Sums<1>& sums) const {
    sums.at[0] += a[row * columns + c] * (b != nullptr ? b[row * columns + c] : 1);
  }
  CONVLET_DEVICE void finish(int band, int c, const Sums<1>& sums) const {
    results[band * results_stride + c] = sums.at[0] * scale;
  }
};

}  // namespace convlet::cuda
