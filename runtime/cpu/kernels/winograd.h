// Winograd's minimal filtering (Lavin and Gray, 2016). For a tile of M×M outputs, with g a filter
// of R×R and d the (M + R − 1)² inputs under the tile:
//
//   y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A
//
// That is (M + R − 1)² multiplications where the plain sum has R² M². For R = 3 it is 2.25 times
// fewer with M = 2, and 4 times with M = 4. For R = 5 and M = 2 it is 2.8 times fewer. Summed over
// the channels, each of those points is one matrix product.
#pragma once

#include "runtime/cpu/kernels/bf16.h"
#include "runtime/cpu/kernels/kernel.h"

namespace convlet::cpu::CONVLET_ISA {

template <int Rows, int Columns>
struct Matrix {
  static constexpr int rows = Rows, columns = Columns;
  float at[Rows][Columns];

  constexpr Matrix<Columns, Rows> transposed() const {
    Matrix<Columns, Rows> result{};
    for (int i = 0; i < Rows * Columns; ++i)
      result.at[i % Columns][i / Columns] = at[i / Columns][i % Columns];
    return result;
  }
};

template <int M, int R>
struct Winograd;

template <>
struct Winograd<2, 3> {
  static constexpr Matrix<4, 4> bt{{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}};
  static constexpr Matrix<4, 3> g{{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  static constexpr Matrix<2, 4> at{{{1, 1, 1, 0}, {0, 1, -1, -1}}};
};

/// Interpolates at 0, ±a, ±b and ∞. These round several times less than the usual 1 and 2.
template <>
struct Winograd<4, 3> {
  static constexpr float a = 0.625, b = 1.5, a2 = a * a, b2 = b * b;
  static constexpr float p = 1 / (2 * a2 * (a2 - b2)), q = 1 / (2 * b2 * (b2 - a2));
  // clang-format off
  static constexpr Matrix<6, 6> bt{{{a2 * b2, 0,       -a2 - b2, 0,        1, 0},
                                    {0,       -a * b2, -b2,      a,        1, 0},
                                    {0,       a * b2,  -b2,      -a,       1, 0},
                                    {0,       -a2 * b, -a2,      b,        1, 0},
                                    {0,       a2 * b,  -a2,      -b,       1, 0},
                                    {0,       a2 * b2, 0,        -a2 - b2, 0, 1}}};
  static constexpr Matrix<6, 3> g{{{1 / (a2 * b2), 0,      0},
                                   {p,             p * a,  p * a2},
                                   {p,             -p * a, p * a2},
                                   {q,             q * b,  q * b2},
                                   {q,             -q * b, q * b2},
                                   {0,             0,      1}}};
  static constexpr Matrix<4, 6> at{{{1, 1,      1,       1,      1,       0},
                                    {0, a,      -a,      b,      -b,      0},
                                    {0, a2,     a2,      b2,     b2,      0},
                                    {0, a2 * a, -a2 * a, b2 * b, -b2 * b, 1}}};
  // clang-format on
};

/// The same points, and so the same bt.
template <>
struct Winograd<2, 5> : Winograd<4, 3> {
  // clang-format off
  static constexpr Matrix<6, 5> g{{{1 / (a2 * b2), 0,      0,      0,           0},
                                   {p,             p * a,  p * a2, p * a2 * a,  p * a2 * a2},
                                   {p,             -p * a, p * a2, -p * a2 * a, p * a2 * a2},
                                   {q,             q * b,  q * b2, q * b2 * b,  q * b2 * b2},
                                   {q,             -q * b, q * b2, -q * b2 * b, q * b2 * b2},
                                   {0,             0,      0,      0,           1}}};
  static constexpr Matrix<2, 6> at{{{1, 1, 1,  1, 1,  0},
                                    {0, a, -a, b, -b, 1}}};
  // clang-format on
};

/// Unrolled, so that the compiler sees the matrix's zeros and ones.
template <int Size>
[[gnu::always_inline]] inline Packet dot(const float (&row)[Size], const Packet (&values)[Size]) {
  Packet sum = broadcast(0);
  bool started = false;
#pragma GCC unroll 6
  for (int i = Size - 1; i >= 0; --i) {
    if (row[i] == 0) continue;
    sum = started ? sum + row[i] * values[i] : row[i] * values[i];
    started = true;
  }
  return sum;
}

/// Y = T X Tᵀ, where read(i) gives X and write(i, value) takes Y, both counted row by row.
template <const auto& T>
[[gnu::always_inline]] inline void transform(const auto& read, const auto& write) {
  Packet half[T.rows][T.columns];
#pragma GCC unroll 6
  for (int x = 0; x < T.columns; ++x) {
    Packet column[T.columns];
#pragma GCC unroll 6
    for (int y = 0; y < T.columns; ++y) column[y] = read(y * T.columns + x);
#pragma GCC unroll 6
    for (int y = 0; y < T.rows; ++y) half[y][x] = dot(T.at[y], column);
  }
#pragma GCC unroll 6
  for (int y = 0; y < T.rows; ++y)
#pragma GCC unroll 6
    for (int x = 0; x < T.rows; ++x) write(y * T.rows + x, dot(T.at[x], half[y]));
}

/// A matrix for each point of a tile, with a row for each tile of a block. The gaps keep rows and
/// points from meeting in the same sets of the cache.
struct Planes {
  Planes(int points, int rows, int columns, int threads, Workspace& workspace)
      : row_stride(round_up(columns, lanes) + (columns % 128 == 0 ? 16 : 0)),
        point_stride(round_up(rows * row_stride, 32) + 16),
        of_thread(workspace.take_slots(threads, static_cast<std::size_t>(points) * point_stride)) {}

  int row_stride;
  int point_stride;
  Slots<float> of_thread;
};

/// For a GEMM in bf16, neighbours along the axis that it sums over are stored as pairs.
enum class Pairing : std::uint8_t { none, channels, tiles };

/// The tiles of a batch, counted image by image and row by row.
struct Tiling {
  int side;  // of a tile's outputs
  int down, across;

  /// Lists the Side×Side pixels from `before` rows and columns before a tile. Those that are off
  /// the image get `outside`.
  template <int Side, class Float>
  void locate(int tile, Float* images, const TensorType& type, Window before, Float* outside,
              Float** pixels) const {
    const int top = tile / across % down * side - before.y.pad_before;
    const int left = tile % across * side - before.x.pad_before;
    const int first = type.index(tile / (across * down), top, left, 0);
    if (top >= 0 && top + Side <= type.h && left >= 0 && left + Side <= type.w) {
      const std::ptrdiff_t next_line = type.w * type.c, next_pixel = type.c;
      for (int y = 0; y < Side; ++y)
        for (int x = 0; x < Side; ++x)
          pixels[y * Side + x] = images + first + y * next_line + x * next_pixel;
      return;
    }
    for (int y = 0; y < Side; ++y)
      for (int x = 0; x < Side; ++x) {
        const bool inside = top + y >= 0 && top + y < type.h && left + x >= 0 && left + x < type.w;
        pixels[y * Side + x] = inside ? images + first + (y * type.w + x) * type.c : outside;
      }
  }

  /// Transforms some channels of some tiles by T, into a row of the planes each.
  template <const auto& T, Pairing Pairs>
  void to_planes(Range tiles, Range channels, const float* images, const TensorType& type,
                 const Window& before, const float* zeros, const Planes& planes, int thread) const {
    constexpr int points = T.rows * T.rows;
    constexpr int together = Pairs == Pairing::tiles ? 2 : 1;
    const std::ptrdiff_t stride = planes.point_stride;
    const int ahead = side * type.w * type.c;  // the next row of tiles is prefetched
    float* row = planes.of_thread[thread];
    for (int tile = tiles.first; tile < tiles.end; tile += together, row += planes.row_stride) {
      const float* pixels[together][T.columns * T.columns];
      for (int i = 0; i < together; ++i)
        if (tile + i < tiles.end)
          locate<T.columns>(tile + i, images, type, before, zeros, pixels[i]);
        else
          for (const float*& pixel : pixels[i]) pixel = zeros;

      for (int c = channels.first; c < channels.end; c += lanes) {
        const auto read = [&](int which) {
          return [&pixels, which, c, ahead](int i) {
            __builtin_prefetch(pixels[which][i] + c + ahead);
            return load(pixels[which][i] + c);
          };
        };
        float* const to = row + (c - channels.first) / (Pairs == Pairing::channels ? 2 : 1);
        if constexpr (Pairs == Pairing::none) {
          transform<T>(read(0), [=](int i, Packet value) { store(to + i * stride, value); });
        } else if constexpr (Pairs == Pairing::channels) {
          transform<T>(read(0), [=](int i, Packet value) { store_pairs(to + i * stride, value); });
        } else {
          Packet first[points];
          transform<T>(read(0), [&](int i, Packet value) { first[i] = value; });
          transform<T>(read(1), [&first, to, stride](int i, Packet value) {
            store(to + i * stride, pair_up(first[i], value));
          });
        }
      }
    }
  }
};

}  // namespace convlet::cpu::CONVLET_ISA
