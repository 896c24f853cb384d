// The matrix product under every convolution and dense layer.
//
// Eigen's own GEMM wants its operands as strided matrices, copies both, and may allocate. Here
// A is read where it lies, as A(i, k) = a[rows[i] + columns[k]]. With a table of pixels for one
// axis and a table of filter taps for the other, that is the im2col matrix, never written out,
// for any stride, dilation or grouping.
#pragma once

#include <numeric>

#include "runtime/cpu/kernels/kernel.h"

namespace convlet::cpu::CONVLET_ISA {

/// The offsets along one side of a matrix: evenly spaced, or listed in a table.
struct Axis {
  int stride = 0;
  const int* table = nullptr;
  int run = 1;  // the table's offsets are consecutive in runs of so many

  /// How many offsets are consecutive from index i on.
  int run_from(int i) const {
    return table != nullptr ? run - i % run : stride == 1 ? std::numeric_limits<int>::max() : 1;
  }
  int operator[](int i) const { return table != nullptr ? table[i] : i * stride; }
};

/// The right-hand operand. One of its two strides is 1.
struct Dense {
  const float* data = nullptr;
  int row_stride = 0;
  int column_stride = 1;
  bool packed = false;  // as pack_panel() leaves it; the strides then mean nothing
};

/// C (m×n) = bounds(A (m×k) · B (k×n) + bias), or C += A · B.
/// Each element is summed in an order that depends on n and k alone, never on m or its row.
struct Gemm {
  int m = 0;
  int n = 0;
  int k = 0;
  const float* a = nullptr;
  Axis a_rows{};
  Axis a_columns{};
  Dense b{};
  float* c = nullptr;
  Axis c_rows{};  // rows may overlap when accumulating
  bool accumulate = false;
  const float* bias = nullptr;
  Bounds bounds{};
  bool pairs = false;  // whether each element of A and B is a pair, as in bf16.h; k counts pairs
  /// For a packed B that is too large for L1 anyway. Its slices then come from L2, and are deep
  /// enough that C is rarely read back. C's rows must be evenly spaced.
  bool deep = false;
  /// Only these panels of C are computed.
  Range panels{0, std::numeric_limits<int>::max()};
  /// What A and B are rounded to. A packed B must have been packed for it.
  Arithmetic arithmetic = Arithmetic::fp32;
  Lookahead* lookahead = nullptr;
};

/// The GEMM works through B in panels of at most this many columns.
constexpr int panel_width = lanes * (lanes >= 8 || vector_registers == 32 ? 4 : 3);

void multiply(const Gemm& gemm);

/// For a B that many products use: lays one of its panels out in the order that multiply() reads.
/// `scales`, if given, has a factor for each column.
void pack_panel(const Dense& b, int k, int n, int panel, Arithmetic arithmetic, float* packed,
                const float* scales = nullptr);
inline int panel_count(int n) { return divide_up(n, panel_width); }
inline Range panel_columns(int n, int panel) { return part_of(n, panel, panel_count(n), lanes); }
inline Range panel_columns(int n, Range panels) {
  return {panel_columns(n, panels.first).first, panel_columns(n, panels.end - 1).end};
}
/// The number of parts to cut each task into, so that all threads have work.
inline int parts_for(int tasks, int threads) {
  return tasks >= 4 * threads ? 1 : threads / std::gcd(tasks, threads);
}
inline int column_parts_for(int n, int tasks, int threads) {
  const int parts = parts_for(tasks, threads), panels = panel_count(n);
  // Three panels in two parts would leave a thread idle for half the time.
  return panels < 2 * parts && parts > 1 ? panels : parts;
}
inline std::size_t packed_size(int k, int n) {
  return static_cast<std::size_t>(k) * round_up(n, lanes);
}
/// The floats that pack_panel() needs, in any arithmetic.
inline std::size_t room_to_pack(int k, int n) { return packed_size(std::max(k, lanes), n); }

// Shared by gemm.cpp and gemm_bf16.cpp.
void pack_slice(const Dense& b, Range rows, Range columns, float* to);
void pack_panel_in_bf16(const Dense& b, int k, int n, int panel, float* packed,
                        const float* scales);
void multiply_in_bf16(const Gemm& p);

}  // namespace convlet::cpu::CONVLET_ISA
