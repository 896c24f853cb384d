#include "runtime/cpu/kernels/gemm.h"

#include <array>
#include <utility>

#include "runtime/cpu/kernels/bf16.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

constexpr int max_tile_vectors = panel_width / lanes;
constexpr int max_tile_rows = 8;  // each row's pointer takes a general register
constexpr int max_depth = 512;
// A slice of a panel stays in L1 while the rows of A pass by it.
constexpr int slice_floats = lanes == 16 ? 8192 : 4096;
// The rows of A and C stay in L2 from one slice to the next.
constexpr int rows_per_block = 768;
// The slice size and the block height for Gemm::deep.
constexpr int deep_slice_floats = 4 * slice_floats;
constexpr int deep_rows_per_block = 256;

/// The sums, the shorter side of the tile, and one element of the other must all fit in registers.
constexpr int rows_that_fit(int vectors) {
  int rows = max_tile_rows;
  while (rows * vectors + std::min(rows, vectors) + 1 > vector_registers) --rows;
  return rows;
}

/// The part of a GEMM that one slice of one panel of B contributes.
struct Slice {
  const Gemm& gemm;
  const int* a_columns;
  const float* b;
  int depth;
  Range columns;
  bool is_first;
  bool is_last;
  /// How many bytes of a packed B's next slice each step of a sum prefetches.
  int ahead_stride = 0;
  mutable const std::byte* ahead = nullptr;
  /// If A's columns lie far apart, the bytes between them, for prefetching the rows of later tiles.
  int across_stride = 0;
};

/// Calls visit(r, v) for each packet of a tile, unrolled, so that the tile can stay in registers.
template <int Rows, int Vectors>
[[gnu::always_inline]] inline void for_tile(const auto& visit) {
#pragma GCC unroll 16
  for (int r = 0; r < Rows; ++r)
#pragma GCC unroll 16
    for (int v = 0; v < Vectors; ++v) visit(r, v);
}

template <int Rows, class Float>
[[gnu::always_inline]] inline void find_rows(Float* base, Axis axis, int first,
                                             Float* (&rows)[Rows]) {
  if (axis.table != nullptr)
    for_tile<Rows, 1>([&](int r, int /*v*/) { rows[r] = base + axis.table[first + r]; });
  else
    for_tile<Rows, 1>([&](int r, int /*v*/) { rows[r] = base + (first + r) * axis.stride; });
}

/// Tiles of Rows × Vectors packets of C, each summed in registers. Most of training is spent here.
template <int Rows, int Vectors, bool Pairs>
[[gnu::flatten]] void multiply_tiles(const Slice& slice, Range rows) {
  const Gemm& p = slice.gemm;
  const bool adds = p.accumulate || !slice.is_first;
  const bool bounded = slice.is_last && p.bounds.low == 0;
  const int last_lanes = slice.columns.size() - (Vectors - 1) * lanes;
  alignas(64) static constexpr float zeros[panel_width]{};
  const float* const start = adds || p.bias == nullptr ? zeros : p.bias + slice.columns.first;

  for (int first = rows.first; first < rows.end; first += Rows) {
    const float* a[Rows];
    find_rows(p.a, p.a_rows, first, a);
    Packet sums[Rows][Vectors];
    for_tile<Rows, Vectors>([&](int r, int v) { sums[r][v] = load(start + v * lanes); });

    if (p.deep)  // C's rows are too far apart for the hardware prefetcher
      for_tile<Rows, Vectors>([&](int r, int v) {
        __builtin_prefetch(p.c + p.c_rows.stride * (first + r) + slice.columns.first + v * lanes,
                           1);
      });

    const float* b = slice.b;
    const int* column = slice.a_columns;
    const int* const end = column + slice.depth;
    const std::byte* ahead = slice.ahead;
    std::ptrdiff_t ahead_stride = slice.ahead_stride;
    if (p.lookahead != nullptr && !p.lookahead->empty()) {
      ahead_stride = divide_up(3 * Rows * Vectors, 2);  // about what memory delivers in a step
      ahead = p.lookahead->take(ahead_stride * slice.depth);
    } else if (slice.across_stride > 0) {
      ahead = reinterpret_cast<const std::byte*>(a[0] + *column + 32);
      ahead_stride = slice.across_stride;
    } else {
      slice.ahead += ahead_stride * slice.depth;
    }
    do {
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_stride;
      const auto add = [&](int r, int v) {
        const Packet left = broadcast(a[r][*column]);
        if constexpr (Pairs)
          sums[r][v] = multiply_add_pairs(left, load(b + v * lanes), sums[r][v]);
        else
          sums[r][v] = pmadd(left, load(b + v * lanes), sums[r][v]);
      };
      if constexpr (Rows < Vectors)
        for_tile<Vectors, Rows>([&](int v, int r) { add(r, v); });
      else
        for_tile<Rows, Vectors>(add);
      b += Vectors * lanes;
    } while (++column != end);

    float* c[Rows];
    find_rows(p.c + slice.columns.first, p.c_rows, first, c);
    const Bounds bounds = p.bounds;
    const auto write = [&](const auto& finish) {
      for_tile<Rows, Vectors>([&](int r, int v) {
        store(c[r] + v * lanes, finish(sums[r][v], c[r] + v * lanes),
              v == Vectors - 1 ? last_lanes : lanes);
      });
    };
    if (bounded)
      write([&](Packet sum, const float* old) { return bounds(adds ? sum + load(old) : sum); });
    else if (adds)
      write([](Packet sum, const float* old) { return sum + load(old); });
    else
      write([](Packet sum, const float* /*old*/) { return sum; });
  }
}

using Tile = void (*)(const Slice&, Range);

template <bool Pairs, std::size_t... Index>
constexpr auto make_tiles(std::index_sequence<Index...> /*unused*/) {
  constexpr auto vectors = [](int i) { return i / max_tile_rows + 1; };
  constexpr auto rows = [=](int i) {
    return std::min(i % max_tile_rows + 1, rows_that_fit(vectors(i)));
  };
  return std::array<Tile, sizeof...(Index)>{multiply_tiles<rows(Index), vectors(Index), Pairs>...};
}

void multiply_rows(Slice& slice, Range rows) {
  constexpr std::make_index_sequence<std::size_t{max_tile_vectors} * max_tile_rows> shapes;
  static constexpr std::array by_precision{make_tiles<false>(shapes),
                                           make_tiles<can_use_bf16>(shapes)};
  const auto& tiles = by_precision[slice.gemm.pairs ? 1 : 0];
  const int vectors = divide_up(slice.columns.size(), lanes);
  // Tiles of near-equal height: a thin one at the end would wait on the latency of its sums.
  const int count = divide_up(rows.size(), rows_that_fit(vectors));
  const int height = rows.size() / count;
  // In a packed B the next slice follows this one. It is prefetched, since with few rows loading it
  // takes as long as using it.
  slice.ahead = reinterpret_cast<const std::byte*>(slice.b);
  if (slice.gemm.b.packed) {
    slice.ahead += sizeof(Packet) * vectors * slice.depth;
    slice.ahead_stride = std::min(128, divide_up(sizeof(Packet) * vectors, count));
  } else if (slice.depth > 1 && slice.a_columns[1] - slice.a_columns[0] >= 64) {
    slice.across_stride = 4 * (slice.a_columns[1] - slice.a_columns[0]);
  }
  const int end_of_taller = rows.first + rows.size() % count * (height + 1);
  const Tile* of_height = &tiles[(vectors - 1) * max_tile_rows + height - 1];
  if (end_of_taller > rows.first) of_height[1](slice, {rows.first, end_of_taller});
  of_height[0](slice, {end_of_taller, rows.end});
}

}  // namespace

void pack_slice(const Dense& b, Range rows, Range columns, float* to) {
  const int width = round_up(columns.size(), lanes);
  const float* from = b.data + rows.first * b.row_stride + columns.first * b.column_stride;
  if (b.column_stride != 1)
    return transpose(from, b.column_stride, columns.size(), rows.size(), to, width);
  for (int row = 0; row < rows.size(); ++row, from += b.row_stride, to += width)
    for (int i = 0; i < width; i += lanes) {
      __builtin_prefetch(from + width + i, 0, 2);  // for the next panel
      store(to + i, load(from + i));
    }
}

void pack_panel(const Dense& b, int k, int n, int panel, Arithmetic arithmetic, float* packed,
                const float* scales) {
  if constexpr (can_use_bf16)
    if (arithmetic != Arithmetic::fp32) return pack_panel_in_bf16(b, k, n, panel, packed, scales);
  const Range columns = panel_columns(n, panel);
  packed += packed_size(k, columns.first);
  pack_slice(b, {0, k}, columns, packed);
  for (int row = 0; row < k && scales != nullptr; ++row)
    for (int c = columns.first; c < columns.end; c += lanes, packed += lanes)
      store(packed, load(packed) * load(scales + c));
}

void multiply(const Gemm& gemm) {
  const Gemm& p = gemm;
  if constexpr (can_use_bf16)
    if (p.arithmetic != Arithmetic::fp32) return multiply_in_bf16(p);
  alignas(64) float buffer[slice_floats];
  int a_columns[max_depth];

  const int blocks = divide_up(p.m, p.deep ? deep_rows_per_block : rows_per_block);
  for (int block = 0; block < blocks; ++block)
    for (int panel = p.panels.first; panel < std::min(p.panels.end, panel_count(p.n)); ++panel) {
      const Range columns = panel_columns(p.n, panel);
      const int width = round_up(columns.size(), lanes);
      const int slices = divide_up(
          p.k,
          std::min(max_depth, (p.deep && p.b.packed ? deep_slice_floats : slice_floats) / width));
      for (int i = 0; i < slices; ++i) {
        const Range depth = part_of(p.k, i, slices);
        Slice slice{p, a_columns, buffer, depth.size(), columns, i == 0, i == slices - 1};

        if (p.a_columns.table != nullptr)
          slice.a_columns = p.a_columns.table + depth.first;
        else
          for (int k = 0; k < depth.size(); ++k)
            a_columns[k] = (depth.first + k) * p.a_columns.stride;

        if (p.b.packed)
          slice.b = p.b.data + packed_size(p.k, columns.first) + packed_size(depth.first, width);
        else if (p.b.column_stride == 1 && p.b.row_stride == width)
          slice.b = p.b.data + depth.first * width + columns.first;
        else
          pack_slice(p.b, depth, columns, buffer);

        multiply_rows(slice, part_of(p.m, block, blocks));
      }
    }
}

}  // namespace convlet::cpu::CONVLET_ISA
