#include "runtime/cpu/kernels/product.h"

#include <array>
#include <utility>

namespace convlet::cpu::CONVLET_ISA {
namespace {

constexpr int max_tile_vectors = panel_width / lanes;
constexpr int max_tile_rows = 10;  // each row's pointer takes a general register
constexpr int max_depth = 512;
// A slice of a panel stays in L1 while the rows of A pass by it.
constexpr int slice_floats = lanes == 16 ? 8192 : 4096;
// The rows of A and C stay in L2 from one slice to the next.
constexpr int rows_per_block = 768;

/// The sums, a row of B and one element of A must all fit in registers.
constexpr int rows_that_fit(int vectors) {
  return std::min(max_tile_rows, (vector_registers - vectors - 1) / vectors);
}

/// The part of a product that one slice of one panel of B contributes.
struct Slice {
  const Product& product;
  const int* a_columns;
  const float* b;
  int depth;
  Range columns;
  bool is_first;
  bool is_last;
};

/// Rows × Vectors packets of C, summed in registers. Nearly all the time of training is spent here.
template <int Rows, int Vectors>
void multiply_tile(const Slice& slice, int first_row) {
  const Product& p = slice.product;
  const float* a[Rows];
  Packet sums[Rows][Vectors];
#pragma GCC unroll 16
  for (int r = 0; r < Rows; ++r) {
    a[r] = p.a + p.a_rows[first_row + r];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[r][v] = broadcast(0);
  }

  const float* b = slice.b;
  const int* column = slice.a_columns;
  const int* const end = column + slice.depth;
  do {
    Packet b_row[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) b_row[v] = load(b + v * lanes);
#pragma GCC unroll 16
    for (int r = 0; r < Rows; ++r) {
      const Packet element = broadcast(a[r][*column]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[r][v] = pmadd(element, b_row[v], sums[r][v]);
    }
    b += Vectors * lanes;
  } while (++column != end);

  const Axis c_rows = p.c_rows;
  float* const c = p.c + slice.columns.first;
  const int last_lanes = slice.columns.size() - (Vectors - 1) * lanes;
  const auto write = [&](auto finish) {
#pragma GCC unroll 16
    for (int r = 0; r < Rows; ++r) {
      float* row = c + c_rows[first_row + r];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        store(row + v * lanes, finish(sums[r][v], row + v * lanes, v),
              v == Vectors - 1 ? last_lanes : lanes);
    }
  };
  const Bounds bounds = slice.is_last ? p.bounds : Bounds{};
  const float* const bias = p.bias != nullptr ? p.bias + slice.columns.first : nullptr;
  if (p.accumulate || !slice.is_first)
    write([&](Packet sum, const float* old, int /*v*/) { return bounds(sum + load(old)); });
  else
    write([&](Packet sum, const float* /*old*/, int v) {
      return bounds(bias != nullptr ? sum + load(bias + v * lanes) : sum);
    });
}

using Tile = void (*)(const Slice&, int);

template <std::size_t... Index>
constexpr auto make_tiles(std::index_sequence<Index...> /*unused*/) {
  constexpr auto vectors = [](int i) { return i / max_tile_rows + 1; };
  constexpr auto rows = [=](int i) {
    return std::min(i % max_tile_rows + 1, rows_that_fit(vectors(i)));
  };
  return std::array<Tile, sizeof...(Index)>{multiply_tile<rows(Index), vectors(Index)>...};
}

void multiply_rows(const Slice& slice, Range rows) {
  static constexpr auto tiles =
      make_tiles(std::make_index_sequence<std::size_t{max_tile_vectors} * max_tile_rows>{});
  const int vectors = divide_up(slice.columns.size(), lanes);
  // Tiles of near-equal height: a thin one at the end would wait on the latency of its sums.
  const int count = divide_up(rows.size(), rows_that_fit(vectors));
  const int height = rows.size() / count;
  const int taller = rows.size() % count;
  for (int i = 0, row = rows.first; i < count; ++i) {
    const int tile_rows = height + (i < taller ? 1 : 0);
    tiles[(vectors - 1) * max_tile_rows + tile_rows - 1](slice, row);
    row += tile_rows;
  }
}

void pack_slice(const Dense& b, Range rows, Range columns, float* to) {
  const int width = round_up(columns.size(), lanes);
  const float* from = b.data + rows.first * b.row_stride + columns.first * b.column_stride;
  if (b.column_stride != 1)
    return transpose(from, b.column_stride, columns.size(), rows.size(), to, width);
  for (int row = 0; row < rows.size(); ++row, from += b.row_stride, to += width)
    for (int i = 0; i < width; i += lanes) store(to + i, load(from + i));
}

}  // namespace

void pack(const Dense& b, int k, int n, int panel, float* packed, const float* scales) {
  const Range columns = panel_columns(n, panel);
  packed += packed_size(k, columns.first);
  pack_slice(b, {0, k}, columns, packed);
  for (int row = 0; row < k && scales != nullptr; ++row)
    for (int c = columns.first; c < columns.end; c += lanes, packed += lanes)
      store(packed, load(packed) * load(scales + c));
}

void multiply(const Product& product) {
  const Product& p = product;
  alignas(64) float buffer[slice_floats];
  int a_columns[max_depth];

  const int blocks = divide_up(p.m, rows_per_block);
  for (int block = 0; block < blocks; ++block)
    for (int panel = 0; panel < panel_count(p.n); ++panel) {
      const Range columns = panel_columns(p.n, panel);
      const int width = round_up(columns.size(), lanes);
      const int slices = divide_up(p.k, std::min(max_depth, slice_floats / width));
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
