// Sums down the columns of a matrix, always in the same order. A block takes 32 columns of one band
// of rows. With more than one band, a second launch adds up the bands' sums.
#pragma once

#include "runtime/cuda/kernels/elementwise.h"

namespace convlet::cuda {

struct ColumnSums {
  enum class Term : std::uint8_t { value, squared_deviation, times_normalized };
  static constexpr int block_columns = 32;
  static constexpr int block_rows = block_threads / block_columns;

  Term term;
  const float* values;
  const float* x;  // for times_normalized
  Normalizer normalize;
  int rows, columns;
  float scale;
  float* sums;  // a row for each band
  int band_rows;
  Divisor column_blocks;

  CONVLET_DEVICE float term_at(int i, int c) const {
    if (term == Term::value) return values[i];
    if (term == Term::times_normalized) return values[i] * normalize(x[i], c);
    return (values[i] - normalize.mean[c]) * (values[i] - normalize.mean[c]);
  }

  CONVLET_DEVICE void run(int block) const {
    CONVLET_SHARED float partial[block_threads];
    const int band = column_blocks.divide(block).quotient;
    const int first_column = column_blocks.divide(block).remainder * block_columns;
    const int end = (band + 1) * band_rows < rows ? (band + 1) * band_rows : rows;
    each_thread([&](int thread) {
      const int c = first_column + thread % block_columns;
      float sum = 0;
      float lost = 0;  // Kahan's correction: with no workspace, one band is the whole batch
      for (int row = band * band_rows + thread / block_columns; row < end && c < columns;
           row += block_rows) {
        const float addend = term_at(row * columns + c, c) - lost;
        const float next = sum + addend;
        lost = (next - sum) - addend;
        sum = next;
      }
      partial[thread] = sum;
    });
    each_thread([&](int thread) {
      if (thread >= block_columns || first_column + thread >= columns) return;
      float sum = 0;
      for (int row = 0; row < block_rows; ++row) sum += partial[row * block_columns + thread];
      sums[band * columns + first_column + thread] = sum * scale;
    });
  }
};

}  // namespace convlet::cuda
