// The GEMM in bf16. Tensors stay in float: a block of A is rounded as it is gathered into L1, and
// then meets several panels of B, on AMX's tiles or by AVX-512's dot products.
#include "runtime/cpu/kernels/bf16.h"
#include "runtime/cpu/kernels/gemm.h"

namespace convlet::cpu::CONVLET_ISA {
#ifdef __AVX512BF16__
namespace {

constexpr int block_rows = 32;
constexpr int block_depth = 512;
constexpr int step_depth = 2 * lanes;  // a packet of pairs, and a row of one of AMX's tiles
constexpr int panels_together = 8;     // whose slices stay in L2

/// A block of A, in pairs along its rows, which end in zeros up to a whole step.
struct RoundedRows {
  static constexpr int stride = (block_depth + step_depth) / 2;
  alignas(64) float pairs[block_rows * stride];

  void gather(const Gemm& p, Range rows, Range depth) {
    if (p.a_columns.run_from(0) < p.a_rows.run_from(0)) return gather_across(p, rows, depth);
    const auto at = [&](int row, int k) {
      return reinterpret_cast<char*>(pairs + (row - rows.first) * stride) + 2 * (k - depth.first);
    };
    for (int k = depth.first; k < depth.end;) {
      const int length = std::min(p.a_columns.run_from(k), depth.end - k);
      const float* const run = p.a + p.a_columns[k];
      for (int row = rows.first; row < rows.end; ++row) {
        const float* const from = run + p.a_rows[row];
        for (int i = 0; i < length; i += step_depth)  // the next run overwrites the excess
          _mm512_storeu_si512(at(row, k + i),
                              __m512i(_mm512_cvtne2ps_pbh(load(from + i + lanes), load(from + i))));
      }
      k += length;
    }
    for (int row = rows.first; row < rows.end && depth.size() % step_depth != 0; ++row)
      _mm512_storeu_si512(at(row, depth.end), _mm512_setzero_si512());
  }

  /// Gathers A where its rows, and not its columns, are contiguous.
  void gather_across(const Gemm& p, Range rows, Range depth) {
    for (int row = rows.first; row < rows.end;) {
      const int length = std::min({p.a_rows.run_from(row), rows.end - row, lanes});
      const float* const from = p.a + p.a_rows[row];
      const auto column = [&](int k) {
        return k < depth.end ? load(from + p.a_columns[k]) : broadcast(0);
      };
      for (int k = depth.first; k < depth.end; k += step_depth) {
        Square block;
        for (int i = 0; i < lanes; ++i)
          block.packet[i] = pair_up(column(k + 2 * i), column(k + 2 * i + 1));
        transpose(block);
        for (int i = 0; i < length; ++i)
          store(pairs + (row - rows.first + i) * stride + (k - depth.first) / 2, block.packet[i]);
      }
      row += length;
    }
  }
};

void pack_pairs(const Dense& b, Range depth, Range columns, const float* scales, float* to) {
  const int width = round_up(columns.size(), lanes);
  float turned[step_depth * panel_width];
  for (int first = depth.first; first < depth.end; first += step_depth) {
    const int count = std::min(step_depth, depth.end - first);
    if (b.column_stride != 1) pack_slice(b, {first, first + count}, columns, turned);
    const auto value = [&](int k, int c) {
      if (k >= count) return broadcast(0);
      const Packet x =
          load(b.column_stride != 1 ? turned + k * width + c
                                    : b.data + (first + k) * b.row_stride + columns.first + c);
      return scales != nullptr ? x * load(scales + columns.first + c) : x;
    };
    for (int k = 0; k < step_depth; k += 2)
      for (int c = 0; c < width; c += lanes, to += lanes)
        store(to, pair_up(value(k, c), value(k + 1, c)));
  }
}

/// Configures all eight AMX tiles as 16 rows of 64 bytes, for the lifetime of this object.
class AmxTiles {
 public:
  explicit AmxTiles(bool wanted) : wanted_(wanted) {
    struct Configuration {
      std::uint8_t palette[16];
      std::uint16_t row_bytes[16];
      std::uint8_t rows[16];
    };
    static constexpr Configuration configuration{
        {1}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    if (wanted) asm volatile("ldtilecfg %0" : : "m"(configuration));
  }
  ~AmxTiles() {
    if (wanted_) _tile_release();
  }
  AmxTiles(const AmxTiles&) = delete;
  AmxTiles& operator=(const AmxTiles&) = delete;

 private:
  bool wanted_;
};

// GCC's own macros pass the stride as a long, which on Windows is too narrow for an address.
#define CONVLET_LOAD_TILE(instruction, tile, from, stride) \
  asm volatile(#instruction " (%0,%1,1), %%tmm" #tile : : "r"(from), "r"(stride))
#define CONVLET_STORE_TILE(tile, to, stride) \
  asm volatile("tilestored %%tmm" #tile ", (%0,%1,1)" : : "r"(to), "r"(stride) : "memory")

/// Up to two tiles by two of the product, into rows of panel_width. Tiles 0 to 3 hold the sums, 4
/// and 5 hold A, and 6 and 7 hold B.
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it
void multiply_amx_tiles(const Gemm& p, int column, float* sums) {
  const bool tall = p.m > lanes, wide = p.n > column + lanes;
  const std::size_t a_bytes = sizeof(float) * p.a_rows.stride;
  const std::size_t b_bytes = sizeof(float) * p.b.row_stride;
  constexpr std::size_t sum_bytes = sizeof(float) * panel_width;
  asm volatile("" ::: "memory");  // GCC does not know that a tile's load reads memory
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (int k = 0; k < p.k; k += lanes) {
    const float* const b = p.b.data + k * p.b.row_stride + column;
    CONVLET_LOAD_TILE(tileloadd, 4, p.a + k, a_bytes);
    CONVLET_LOAD_TILE(tileloaddt1, 6, b, b_bytes);
    _tile_dpbf16ps(0, 4, 6);
    if (wide) {
      CONVLET_LOAD_TILE(tileloaddt1, 7, b + lanes, b_bytes);
      _tile_dpbf16ps(1, 4, 7);
    }
    if (!tall) continue;
    CONVLET_LOAD_TILE(tileloadd, 5, p.a + lanes * p.a_rows.stride + k, a_bytes);
    _tile_dpbf16ps(2, 5, 6);
    if (wide) _tile_dpbf16ps(3, 5, 7);
  }
  CONVLET_STORE_TILE(0, sums + column, sum_bytes);
  if (wide) CONVLET_STORE_TILE(1, sums + column + lanes, sum_bytes);
  if (tall) CONVLET_STORE_TILE(2, sums + lanes * panel_width + column, sum_bytes);
  if (tall && wide) CONVLET_STORE_TILE(3, sums + lanes * panel_width + column + lanes, sum_bytes);
}

/// One block of pairs, by one panel.
void multiply_on_amx(const Gemm p) {
  alignas(64) float sums[block_rows * panel_width];
  for (int column = 0; column < p.n; column += 2 * lanes) multiply_amx_tiles(p, column, sums);
  for (int row = 0; row < p.m; ++row) {
    float* const c = p.c + p.c_rows[row];
    for (int i = 0; i < p.n; i += lanes) {
      Packet sum = load(sums + row * panel_width + i);
      if (p.accumulate || p.bias != nullptr) sum += load((p.accumulate ? c : p.bias) + i);
      store(c + i, p.bounds(sum), p.n - i);
    }
  }
}

}  // namespace

void pack_panel_in_bf16(const Dense& b, int k, int n, int panel, float* packed,
                        const float* scales) {
  const Range columns = panel_columns(n, panel);
  pack_pairs(b, {0, k}, columns, scales,
             packed + packed_size(round_up(k, step_depth) / 2, columns.first));
}

void multiply_in_bf16(const Gemm& p) {
  const AmxTiles tiles(p.arithmetic == Arithmetic::bf16_on_amx);
  RoundedRows a;
  alignas(64) float buffer[block_depth / 2 * panel_width];
  const int slices = divide_up(p.k, block_depth);
  const int last_panel = std::min(p.panels.end, panel_count(p.n));
  const int together = p.b.packed ? panels_together : 1;

  for (int first_panel = p.panels.first; first_panel < last_panel; first_panel += together)
    for (int slice = 0; slice < slices; ++slice) {
      const Range depth = part_of(p.k, slice, slices, step_depth);
      if (!p.b.packed) pack_pairs(p.b, depth, panel_columns(p.n, first_panel), nullptr, buffer);
      for (int row = 0; row < p.m; row += block_rows) {
        const Range rows{row, std::min(row + block_rows, p.m)};
        a.gather(p, rows, depth);
        for (int panel = first_panel; panel < std::min(first_panel + together, last_panel);
             ++panel) {
          const Range columns = panel_columns(p.n, panel);
          const int width = round_up(columns.size(), lanes);
          const float* const b =
              p.b.packed ? p.b.data + packed_size(round_up(p.k, step_depth) / 2, columns.first) +
                               packed_size(depth.first / 2, width)
                         : buffer;
          const bool listed = p.c_rows.table != nullptr;
          const Gemm block{.m = rows.size(),
                           .n = columns.size(),
                           .k = divide_up(depth.size(), 2),
                           .a = a.pairs,
                           .a_rows = {RoundedRows::stride},
                           .a_columns = {1},
                           .b = {b, width},
                           .c = p.c + columns.first + (listed ? 0 : p.c_rows[row]),
                           .c_rows = listed ? Axis{.table = p.c_rows.table + row} : p.c_rows,
                           .accumulate = p.accumulate || slice > 0,
                           .bias = p.bias != nullptr ? p.bias + columns.first : nullptr,
                           .bounds = slice == slices - 1 ? p.bounds : Bounds{},
                           .pairs = true};
          p.arithmetic == Arithmetic::bf16_on_amx ? multiply_on_amx(block) : multiply(block);
        }
      }
    }
}
#endif
}  // namespace convlet::cpu::CONVLET_ISA
