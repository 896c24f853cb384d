// 3x3 convolutions with stride 1 by Winograd's algorithm, a block of tiles at a time.
//
// M = 2 rounds no worse than the plain sum, and its tile is one window of the usual max-pool. M = 4
// rounds a few times worse, and does less work unless the image is small.
// With Bf16 the transforms are still done in float, and only their results are rounded.
#include "runtime/cpu/kernels/conv.h"
#include "runtime/cpu/kernels/conv_geometry.h"
#include "runtime/cpu/kernels/gemm.h"
#include "runtime/cpu/kernels/winograd.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

template <int M>
Tiling tiling_of(const TensorType& y) {
  return {M, divide_up(y.h, M), divide_up(y.w, M)};
}

/// The forward pass, or the input gradient, which is dy convolved with the flipped filters.
template <int M, bool Bf16>
class WinogradConv {
 public:
  static constexpr int points = (M + 2) * (M + 2);
  static constexpr int per_float = Bf16 ? 2 : 1;

  WinogradConv(const Problem& problem, int threads, Workspace& workspace)
      : forward(std::holds_alternative<op::Conv>(problem.op)),
        in(problem.inputs[0]),
        out(problem.outputs[0]),
        depth(in.c / per_float),
        padding(ConvShape(problem).conv.window),
        tiling(problem.find<op::MaxPool>() != nullptr ? Tiling{M, out.h, out.w}
                                                      : tiling_of<M>(out)),
        tiles(out.n * tiling.down * tiling.across),
        // Larger filters come from a slower cache level, so each block holds more tiles to reuse
        // them.
        fewest_blocks(divide_up(tiles, std::clamp(std::min(in.c, out.c) / 2, 24, 192))),
        column_parts(fewest_blocks < threads ? column_parts_for(out.c, fewest_blocks, threads) : 1),
        blocks(std::min(tiles, round_up(fewest_blocks, divide_up(threads, column_parts)))),
        inputs(points, divide_up(tiles, blocks), depth, threads, workspace),
        sums(points, divide_up(tiles, blocks), out.c, threads, workspace),
        filters(workspace.for_weights().take_slots(points, packed_size(depth, out.c) + 16)),
        zeros(workspace.take(in.c)),
        dumps(workspace.take_slots(threads, out.c)),
        affine(problem, workspace.for_weights()) {
    if (forward) return;
    for (WindowAxis* axis : {&padding.y, &padding.x}) axis->pad_before = 2 - axis->pad_before;
  }

  void pack(const Call& call) const {
    affine.prepare(call);
    const int panels = panel_count(out.c);
    for_ranges(call.pool, panels * divide_up(in.c, lanes), points * lanes * panel_width,
               [&](Range range) {
                 const int groups = divide_up(in.c, lanes);
                 for (int i = range.first; i < range.end; ++i)
                   transform_filters(input(call, 1), part_of(in.c, i % groups, groups, lanes),
                                     panel_columns(out.c, i / groups));
               });
  }

  void run(const Call& call) const {
    clear(zeros, in.c);
    call.pool.for_each(blocks * column_parts, [&](int task, int thread) {
      const Range some = part_of(tiles, task % blocks, blocks);
      const Range panels = part_of(panel_count(out.c), task / blocks, column_parts);
      tiling.to_planes<Winograd<M>::bt, Bf16 ? Pairing::channels : Pairing::none>(
          some, {0, in.c}, input(call, 0), in, padding, zeros, inputs, thread);
      for (int point = 0; point < points; ++point)
        multiply({.m = some.size(),
                  .n = out.c,
                  .k = depth,
                  .a = inputs.of_thread[thread] + point * inputs.point_stride,
                  .a_rows = {inputs.row_stride},
                  .a_columns = {1},
                  .b = {.data = filters[point], .packed = true},
                  .c = sums.of_thread[thread] + point * sums.point_stride,
                  .c_rows = {sums.row_stride},
                  .pairs = Bf16,
                  .panels = panels,
                  .lookahead = call.buffers.lookahead});
      for (int tile = some.first; tile < some.end; ++tile)
        finish_tile(call, tile, panel_columns(out.c, panels),
                    sums.of_thread[thread] + (tile - some.first) * sums.row_stride, dumps[thread]);
    });
  }

 private:
  /// At most `lanes` rows of one panel, for every point.
  void transform_filters(const float* w, Range rows, Range columns) const {
    const int width = round_up(columns.size(), lanes);
    float taps[9][lanes * panel_width];
    for (int tap = 0; tap < 9; ++tap) {
      if (forward)
        transpose(w + (columns.first * 9 + tap) * in.c + rows.first, 9 * in.c, columns.size(),
                  rows.size(), taps[tap], width);
      for (int i = 0; i < rows.size() && !forward; ++i)
        for (int c = 0; c < width; c += lanes)
          store(taps[8 - tap] + i * width + c,
                load(w + ((rows.first + i) * 9 + tap) * out.c + columns.first + c));
    }
    float* to = filters[0] + packed_size(depth, columns.first) + rows.first / per_float * width;
    const std::size_t stride = filters.stride;
    for (int row = 0; row < rows.size(); row += per_float)
      for (int i = row * width; i < (row + 1) * width; i += lanes, to += lanes) {
        Packet next_row[points];
        if constexpr (Bf16)
          transform<Winograd<M>::g>([&](int tap) { return load(taps[tap] + i + width); },
                                    [&](int point, Packet value) { next_row[point] = value; });
        transform<Winograd<M>::g>([&](int tap) { return load(taps[tap] + i); },
                                  [&](int point, Packet value) {
                                    if constexpr (Bf16) value = pair_up(value, next_row[point]);
                                    store(to + point * stride, value);
                                  });
      }
  }

  void finish_tile(const Call& call, int tile, Range columns, const float* row, float* dump) const {
    const Bounds bounds = Bounds::of(call.problem);
    const std::ptrdiff_t stride = sums.point_stride;
    const int channels = out.c;
    const int ahead = M * out.w * channels;
    const bool pooled = call.problem.find<op::MaxPool>() != nullptr;
    float* const argmax = output(call, 1);
    float* pixels[M * M]{output(call) + tile * channels};
    if (!pooled) tiling.locate<M>(tile, output(call), out, {}, dump, pixels);
    for (int c = columns.first; c < columns.end; c += lanes) {
      const Packet scale = load(affine.scale + c);
      const Packet shift = load(affine.shift + c);
      Packet y[M * M];
      transform<Winograd<M>::at>([=](int point) { return load(row + point * stride + c); },
                                 [&](int i, Packet sum) { y[i] = pmadd(sum, scale, shift); });
      if (pooled) {
        const Largest largest = largest_of(M * M, [&](int i) { return y[i]; });
        store(pixels[0] + c, bounds(largest.value), channels - c);
        if (argmax != nullptr) store(argmax + tile * channels + c, largest.place, channels - c);
        continue;
      }
#pragma GCC unroll 16
      for (int i = 0; i < M * M; ++i) {
        store(pixels[i] + c, bounds(y[i]), channels - c);
        __builtin_prefetch(pixels[i] + c + ahead);
      }
    }
  }

  bool forward;
  TensorType in, out;
  int depth;  // of the products
  Window padding;
  Tiling tiling;
  int tiles, fewest_blocks, column_parts, blocks;
  Planes inputs, sums;
  Slots<float> filters;  // by point
  float* zeros;
  Slots<float> dumps;  // for the outputs of a tile that are off the image
  Affine affine;
};

/// dg = Gᵀ [Σ (A dy Aᵀ) ⊙ (Bᵀ d B)] G, summed over the tiles. A task takes some of the filters'
/// inputs and outputs, few enough for their sums to stay in cache, and a part of the batch if need
/// be.
template <int M, bool Bf16>
class WinogradGradWeight {
 public:
  static constexpr int points = (M + 2) * (M + 2);
  static constexpr int block_rows = 64;
  static constexpr int tiles_per_row = Bf16 ? 2 : 1;
  static constexpr int block_tiles = block_rows * tiles_per_row;
  static constexpr Pairing pairing = Bf16 ? Pairing::tiles : Pairing::none;

  WinogradGradWeight(const Problem& problem, int threads, Workspace& workspace)
      : shape(problem),
        tiling(tiling_of<M>(shape.y)),
        tiles(shape.y.n * tiling.down * tiling.across),
        in_parts(divide_up(shape.x.c, most_inputs)),
        out_parts(divide_up(shape.y.c, most_outputs)),
        batch_parts(
            parts_of_sum(problem, tiles / block_tiles, most_shares / (in_parts * out_parts))),
        inputs(points, block_rows, std::min(shape.x.c, most_inputs), threads, workspace),
        gradients(points, block_rows, std::min(shape.y.c, most_outputs), threads, workspace),
        sums(points, std::min(shape.y.c, most_outputs), std::min(shape.x.c, most_inputs), threads,
             workspace),
        zeros(workspace.take(std::max(shape.x.c, shape.y.c))),
        more_results(workspace.take_slots(batch_parts - 1, problem.outputs[0].size())) {}

  void run(const Call& call) const {
    clear(zeros, std::max(shape.x.c, shape.y.c));
    call.pool.for_each(batch_parts * out_parts * in_parts, [&](int task, int thread) {
      const int part = task / (in_parts * out_parts);
      const Range ins = part_of(shape.x.c, task % in_parts, in_parts, lanes);
      const Range outs = part_of(shape.y.c, task / in_parts % out_parts, out_parts, lanes);
      sum_tiles(call, part_of(tiles, part, batch_parts), ins, outs, thread);
      write_filters(ins, outs, thread, part == 0 ? output(call) : more_results[part - 1]);
    });
    if (batch_parts == 1) return;
    for_packets(call.pool, call.problem.outputs[0].size(), [&](int i, int left) {
      Packet sum = load(output(call) + i);
      for (int part = 1; part < batch_parts; ++part) sum += load(more_results[part - 1] + i);
      store(output(call) + i, sum, left);
    });
  }

 private:
  static constexpr int most_inputs = 64, most_outputs = 128;
  static constexpr auto a = Winograd<M>::at.transposed();
  static constexpr auto gt = Winograd<M>::g.transposed();

  void sum_tiles(const Call& call, Range all, Range ins, Range outs, int thread) const {
    for (int first = all.first; first < all.end; first += block_tiles) {
      const Range some{first, std::min(first + block_tiles, all.end)};
      tiling.to_planes<Winograd<M>::bt, pairing>(some, ins, input(call, 1), shape.x,
                                                 shape.conv.window, zeros, inputs, thread);
      tiling.to_planes<a, pairing>(some, outs, input(call, 0), shape.y, {}, zeros, gradients,
                                   thread);
      for (int point = 0; point < points; ++point)
        multiply({.m = outs.size(),
                  .n = ins.size(),
                  .k = divide_up(some.size(), tiles_per_row),
                  .a = gradients.of_thread[thread] + point * gradients.point_stride,
                  .a_rows = {1},
                  .a_columns = {gradients.row_stride},
                  .b = {inputs.of_thread[thread] + point * inputs.point_stride, inputs.row_stride},
                  .c = sums.of_thread[thread] + point * sums.point_stride,
                  .c_rows = {sums.row_stride},
                  .accumulate = first > all.first,
                  .pairs = Bf16,
                  .lookahead = call.buffers.lookahead});
    }
  }

  void write_filters(Range ins, Range outs, int thread, float* dw) const {
    const std::ptrdiff_t stride = sums.point_stride;
    const int channels = shape.x.c;
    for (int o = outs.first; o < outs.end; ++o)
      for (int c = ins.first; c < ins.end; c += lanes) {
        const float* from =
            sums.of_thread[thread] + (o - outs.first) * sums.row_stride + c - ins.first;
        transform<gt>([=](int point) { return load(from + point * stride); },
                      [=](int tap, Packet value) {
                        store(dw + (o * 9 + tap) * channels + c, value, ins.end - c);
                      });
      }
  }

  ConvShape shape;
  Tiling tiling;
  int tiles;
  int in_parts, out_parts, batch_parts;
  Planes inputs, gradients, sums;
  float* zeros;
  Slots<float> more_results;  // of the parts of the batch after the first
};

/// The cost in multiplications for each pair of channels. Transforming the filters costs as much as
/// about 40 tiles.
double cost_with_tiles(int side, const TensorType& y) {
  return (1.0 * y.n * divide_up(y.h, side) * divide_up(y.w, side) + 40) * (side + 2) * (side + 2);
}

template <bool Bf16>
void offer_tiles(Offers& offers, const ConvShape& shape) {
  const char* const small_name = Bf16 ? "winograd 2x2 bf16" : "winograd 2x2";
  const char* const large_name = Bf16 ? "winograd 4x4 bf16" : "winograd 4x4";
  const Op& op = offers.problem.op;
  const bool of_weights = std::holds_alternative<op::ConvGradWeight>(op);
  if (Bf16 && !of_weights && offers.problem.inputs[0].c % 2 != 0) return;

  if (std::holds_alternative<op::Conv>(op)) {
    // Outside training the choice ignores the batch size, so that an image's result does not depend
    // on it.
    const auto is_tile = [](const WindowAxis& s) { return s.size == 2 && s.stride == 2; };

    const auto tiles_of = [&](int side) {
      return divide_up(shape.y.h, side) * divide_up(shape.y.w, side);
    };
    if (!Bf16 && !shape.pooled &&
        (offers.problem.in_training
             ? cost_with_tiles(4, shape.y) < 0.85 * cost_with_tiles(2, shape.y)
             : tiles_of(4) >= 9 && 36 * tiles_of(4) < 13 * tiles_of(2)))
      offer_with_workspace<WinogradConv<4, Bf16>>(offers, large_name, 4);
    if (shape.pooled ? is_tile(shape.pool.y) && is_tile(shape.pool.x)
                     : std::min(shape.y.h, shape.y.w) > 1)
      offer_with_workspace<WinogradConv<2, Bf16>>(offers, small_name, 2);
    return;
  }
  const TensorType& tiled = of_weights ? shape.y : shape.x;
  const double small = cost_with_tiles(2, tiled);
  const double large = cost_with_tiles(4, tiled);
  if (std::min(small, large) > 0.75 * 9 * shape.y.rows()) return;
  if (of_weights) {
    if (large < small) offer_with_workspace<WinogradGradWeight<4, Bf16>>(offers, large_name, 4);
    offer_with_workspace<WinogradGradWeight<2, Bf16>>(offers, small_name, 2);
  } else {
    if (large < small) offer_with_workspace<WinogradConv<4, Bf16>>(offers, large_name, 4);
    offer_with_workspace<WinogradConv<2, Bf16>>(offers, small_name, 2);
  }
}

}  // namespace

void offer_winograd(Offers& offers) {
  const ConvShape shape(offers.problem);
  const auto suits = [](const WindowAxis& s) {
    return s.size == 3 && s.stride == 1 && s.dilation == 1;
  };
  // With few channels, the transforms cost as much as they save in the products.
  if (!suits(shape.conv.window.y) || !suits(shape.conv.window.x) || shape.conv.groups > 1 ||
      std::min(shape.x.c, shape.y.c) < 16 || offers.problem.find<op::MaxPoolGrad>() != nullptr)
    return;
  // AMX multiplies so fast that the transforms would take longer than the products they save.
  if (offers.arithmetic == Arithmetic::bf16_on_amx) return;
  if (offers.arithmetic == Arithmetic::bf16) offer_tiles<can_use_bf16>(offers, shape);
  offer_tiles<false>(offers, shape);
}

}  // namespace convlet::cpu::CONVLET_ISA
