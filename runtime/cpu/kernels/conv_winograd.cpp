// 3x3 and 5x5 convolutions with stride 1 by Winograd's algorithm, a block of tiles at a time.
//
// The transform of four points rounds no worse than the plain sum. That of six rounds a few times
// worse, and does less work unless the image is small. A tile holds whole windows of the usual 2x2
// max-pool, so that can be fused.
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
template <int M, int R, bool Bf16>
class WinogradConv {
 public:
  static constexpr int points = (M + R - 1) * (M + R - 1);
  static constexpr int area = R * R;
  static constexpr int per_float = Bf16 ? 2 : 1;

  WinogradConv(const Problem& problem, int threads, Workspace& workspace)
      : forward(std::holds_alternative<op::Conv>(problem.op)),
        in(problem.inputs[0]),
        out(problem.outputs[0]),
        depth(in.c / per_float),
        padding(ConvShape(problem).conv.window),
        pooled(problem.find<op::MaxPool>() != nullptr),
        tiling(pooled ? Tiling{M, divide_up(out.h, M / 2), divide_up(out.w, M / 2)}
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
    for (WindowAxis* axis : {&padding.y, &padding.x}) axis->pad_before = R - 1 - axis->pad_before;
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
      tiling.to_planes<Winograd<M, R>::bt, Bf16 ? Pairing::channels : Pairing::none>(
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
    float taps[area][lanes * panel_width];
    for (int tap = 0; tap < area; ++tap) {
      if (forward)
        transpose(w + (columns.first * area + tap) * in.c + rows.first, area * in.c, columns.size(),
                  rows.size(), taps[tap], width);
      for (int i = 0; i < rows.size() && !forward; ++i)
        for (int c = 0; c < width; c += lanes)
          store(taps[area - 1 - tap] + i * width + c,
                load(w + ((rows.first + i) * area + tap) * out.c + columns.first + c));
    }
    float* to = filters[0] + packed_size(depth, columns.first) + rows.first / per_float * width;
    const std::size_t stride = filters.stride;
    for (int row = 0; row < rows.size(); row += per_float)
      for (int i = row * width; i < (row + 1) * width; i += lanes, to += lanes) {
        Packet next_row[points];
        if constexpr (Bf16)
          transform<Winograd<M, R>::g>([&](int tap) { return load(taps[tap] + i + width); },
                                       [&](int point, Packet value) { next_row[point] = value; });
        transform<Winograd<M, R>::g>([&](int tap) { return load(taps[tap] + i); },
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
    constexpr int windows = M / 2;  // of the pool, along each side of the tile
    const Tiling after_pool{windows, tiling.down, tiling.across};
    float* pixels[M * M]{};
    float* argmax[windows * windows]{};
    if (pooled)
      after_pool.locate<windows>(tile, output(call), out, {}, dump, pixels);
    else
      tiling.locate<M>(tile, output(call), out, {}, dump, pixels);
    if (output(call, 1) != nullptr)
      after_pool.locate<windows>(tile, output(call, 1), out, {}, dump, argmax);
    for (int c = columns.first; c < columns.end; c += lanes) {
      const Packet scale = load(affine.scale + c);
      const Packet shift = load(affine.shift + c);
      Packet y[M * M];
      transform<Winograd<M, R>::at>([=](int point) { return load(row + point * stride + c); },
                                    [&](int i, Packet sum) { y[i] = pmadd(sum, scale, shift); });
      if (pooled) {
#pragma GCC unroll 4
        for (int i = 0; i < windows * windows; ++i) {
          const Packet* corner = y + 2 * (i / windows * M + i % windows);
          const Largest largest = largest_of(4, [&](int k) { return corner[k / 2 * M + k % 2]; });
          store(pixels[i] + c, bounds(largest.value), channels - c);
          if (argmax[i] != nullptr) store(argmax[i] + c, largest.place, channels - c);
        }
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
  bool pooled;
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
template <int M, int R, bool Bf16>
class WinogradGradWeight {
 public:
  static constexpr int points = (M + R - 1) * (M + R - 1);
  static constexpr int area = R * R;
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
  static constexpr auto a = Winograd<M, R>::at.transposed();
  static constexpr auto gt = Winograd<M, R>::g.transposed();

  void sum_tiles(const Call& call, Range all, Range ins, Range outs, int thread) const {
    for (int first = all.first; first < all.end; first += block_tiles) {
      const Range some{first, std::min(first + block_tiles, all.end)};
      tiling.to_planes<Winograd<M, R>::bt, pairing>(some, ins, input(call, 1), shape.x,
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
                        store(dw + (o * area + tap) * channels + c, value, ins.end - c);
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

/// The multiplications for each pair of channels, on `y.n` images. Transforming the filters costs
/// as much as about 40 tiles.
double cost_with_tiles(int side, int filter, const TensorType& y) {
  const int points = (side + filter - 1) * (side + filter - 1);
  return (1.0 * y.n * divide_up(y.h, side) * divide_up(y.w, side) + 40) * points;
}

/// The outputs that are computed: before a pool, those in its windows.
TensorType convolved(const ConvShape& shape) {
  return {shape.y.n, shape.y.h * shape.pool.y.size, shape.y.w * shape.pool.x.size, shape.y.c};
}

template <int M, int R, bool Bf16>
void offer_tiles(Offers& offers) {
  const char* const name = R == 5   ? "winograd 2x2 of 5x5"
                           : M == 2 ? (Bf16 ? "winograd 2x2 bf16" : "winograd 2x2")
                                    : (Bf16 ? "winograd 4x4 bf16" : "winograd 4x4");
  if (std::holds_alternative<op::ConvGradWeight>(offers.problem.op))
    offer_with_workspace<WinogradGradWeight<M, R, Bf16>>(offers, name, M);
  else if (!Bf16 || offers.problem.inputs[0].c % 2 == 0)
    offer_with_workspace<WinogradConv<M, R, Bf16>>(offers, name, M);
}

template <bool Bf16>
void offer_3x3(Offers& offers, TensorType tiled, double plain_cost) {
  const double small = cost_with_tiles(2, 3, tiled);
  const double large = cost_with_tiles(4, 3, tiled);
  if (!std::holds_alternative<op::Conv>(offers.problem.op)) {
    if (std::min(small, large) > 0.75 * plain_cost) return;
    if (large < small) offer_tiles<4, 3, Bf16>(offers);
    return offer_tiles<2, 3, Bf16>(offers);
  }
  // Outside training the choice ignores the batch size, so that an image's result does not depend
  // on it.
  const auto tiles_of = [&](int side) {
    return divide_up(tiled.h, side) * divide_up(tiled.w, side);
  };
  if (!Bf16 &&
      (offers.problem.in_training ? large < 0.85 * small
                                  : tiles_of(4) >= 9 && 36 * tiles_of(4) < 13 * tiles_of(2)))
    offer_tiles<4, 3, Bf16>(offers);
  if (std::min(tiled.h, tiled.w) > 1) offer_tiles<2, 3, Bf16>(offers);
}

/// The side of the filters, or 0 if these kernels do not suit the convolution and its pool.
int suited_filter(const Offers& offers, const ConvShape& shape) {
  const int side = shape.conv.window.y.size;
  const auto is_plain = [&](const WindowAxis& s) {
    return s.size == side && s.stride == 1 && s.dilation == 1;
  };
  const auto is_halving = [](const WindowAxis& s) { return s.size == 2 && s.stride == 2; };
  // With few channels, the transforms cost as much as they save in the products. So they do on AMX,
  // which multiplies very fast.
  return is_plain(shape.conv.window.y) && is_plain(shape.conv.window.x) && shape.conv.groups == 1 &&
                 (!shape.pooled || (is_halving(shape.pool.y) && is_halving(shape.pool.x))) &&
                 std::min(shape.x.c, shape.y.c) >= 16 &&
                 offers.arithmetic != Arithmetic::bf16_on_amx
             ? side
             : 0;
}

}  // namespace

void offer_winograd(Offers& offers) {
  if (offers.problem.find<op::MaxPoolGrad>() != nullptr) return;
  const ConvShape shape(offers.problem);
  const int filter = suited_filter(offers, shape);
  const TensorType tiled =
      std::holds_alternative<op::ConvGradInput>(offers.problem.op) ? shape.x : convolved(shape);
  const double plain_cost = 1.0 * filter * filter * convolved(shape).rows();
  if (filter == 3 && offers.arithmetic == Arithmetic::bf16)
    offer_3x3<can_use_bf16>(offers, tiled, plain_cost);
  if (filter == 3) offer_3x3<false>(offers, tiled, plain_cost);
  if (filter == 5 && offers.arithmetic == Arithmetic::fp32 &&
      (offers.problem.in_training ? cost_with_tiles(2, 5, tiled) < 0.6 * plain_cost
                                  : std::min(tiled.h, tiled.w) >= 6))
    offer_tiles<2, 5, false>(offers);
}

// The sparse kernels do a quarter of the plain algorithm's multiplications, and load a packet for
// each. They are about as fast as Winograd's algorithm is when that does a third.
bool winograd_beats_sparse(const Offers& offers) {
  const ConvShape shape(offers.problem);
  return offers.problem.has_dense_gradient && suited_filter(offers, shape) == 3 &&
         cost_with_tiles(4, 3, shape.x) < 3.0 * convolved(shape).rows();
}

}  // namespace convlet::cpu::CONVLET_ISA
