// Convolution as matrix products that read the image in place. With X(pixel, tap) the input under
// a filter tap:
//
//   y  = X Wᵀ      dW = dyᵀ X      dX = dy W, added back to where X came from
//
// A fused max-pool works through a block of rows that stays in L1, so the unpooled tensor, the
// largest in a small CNN, never reaches memory.
#include "runtime/cpu/kernels/conv.h"
#include "runtime/cpu/kernels/conv_geometry.h"
#include "runtime/cpu/kernels/gemm.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// Cuts chunks into blocks of windows, and has a buffer for a block's unpooled rows.
class Blocks {
 public:
  Blocks(const ConvGeometry& g, int threads, Workspace& workspace)
      : g_(g), block_windows_(g.chunk_windows) {
    if (!g.pooled) return;
    constexpr int block_floats = 4096;
    constexpr int min_rows = 120;
    block_windows_ = std::max(min_rows, block_floats / g.y.c) / g.pool.area();
    rows_ = workspace.take_slots(threads,
                                 static_cast<std::size_t>(block_windows_) * g.pool.area() * g.y.c);
  }

  /// Calls work(the block's rows of y, its part of the pixel table, the number of those pixels).
  /// The chunk may be shared out in parts.
  void for_each(int chunk, const auto& work, int part = 0, int parts = 1) const {
    const Range all = g_.windows(chunk);
    const int count = std::min(all.size(), round_up(divide_up(all.size(), block_windows_), parts));
    const Range some = part_of(count, part, parts);
    for (int i = some.first; i < some.end; ++i) {
      const Range block = part_of(all.size(), i, count);
      work(Range{all.first + block.first, all.first + block.end},
           Axis{.table = g_.pixels + block.first * g_.pool.area()}, block.size() * g_.pool.area());
    }
  }

  float* rows(int thread) const { return rows_[thread]; }

  void pool(const Call& call, Range windows, int thread) const {
    if (g_.pool.area() == 4) return pool<4>(call, windows, rows_[thread]);
    pool<0>(call, windows, rows_[thread]);
  }

  /// The gradient of the block's unpooled rows.
  const float* gradient(const Call& call, Range windows, int thread) const {
    if (!g_.pooled) return input(call, 0) + windows.first * g_.y.c;
    if (g_.pool.area() == 4)
      unpool<4>(call, windows, rows_[thread]);
    else
      unpool<0>(call, windows, rows_[thread]);
    return rows_[thread];
  }

 private:
  /// The usual window area is a template argument, so that the compiler unrolls the loop. 0 means
  /// any area.
  template <int Area>
  void pool(const Call& call, Range windows, const float* rows) const {
    const int area = Area > 0 ? Area : g_.pool.area();
    const int channels = g_.y.c;
    const Bounds bounds = Bounds::of(call.problem);
    float* const y = output(call, 0);
    float* const argmax = output(call, 1);
    for (int window = windows.first; window < windows.end; ++window, rows += area * channels)
      for (int c = 0; c < channels; c += lanes) {
        const Largest largest =
            largest_of(area, [=](int i) { return load(rows + i * channels + c); });
        store(y + window * channels + c, bounds(largest.value), channels - c);
        if (argmax != nullptr) store(argmax + window * channels + c, largest.place, channels - c);
      }
  }

  template <int Area>
  void unpool(const Call& call, Range windows, float* rows) const {
    const int area = Area > 0 ? Area : g_.pool.area();
    const int channels = g_.y.c;
    const float* const dy = input(call, 0);
    const float* const argmax = input(call, 2);
    for (int window = windows.first; window < windows.end; ++window, rows += area * channels)
      for (int c = 0; c < channels; c += lanes) {
        const Packet gradient = load(dy + window * channels + c);
        const Packet best_tap = load(argmax + window * channels + c);
        for (int i = 0; i < area; ++i)
          store(rows + i * channels + c,
                pand(pcmp_eq(best_tap, broadcast(static_cast<float>(i))), gradient), channels - c);
      }
  }

  const ConvGeometry& g_;
  int block_windows_;
  Slots<float> rows_;
};

class DirectConv {
 public:
  DirectConv(const Problem& problem, int threads, Workspace& workspace)
      : g(problem, threads, workspace),
        blocks(g, threads, workspace),
        // Threads that share a chunk divide either its pixels or the filters, and each reads all of
        // the other. They divide the larger.
        column_parts(g.pooled || g.chunk_windows * (g.x.c + g.y.c) > 2 * g.filter_size * g.y.c
                         ? 1
                         : column_parts_for(g.group_outputs, g.chunks, threads)),
        row_parts(std::min(parts_for(g.chunks * column_parts, threads),
                           divide_up(g.chunk_windows * g.pool.area(), 24))),
        affine(problem, workspace.for_weights()),
        filters(workspace.for_weights().take_slots(g.conv.groups,
                                                   room_to_pack(g.filter_size, g.group_outputs))) {}

  void run(const Call& call) const {
    g.fill_tables();

    call.pool.for_each(column_parts * g.chunks * row_parts, [&](int task, int thread) {
      const int chunk = task / row_parts % g.chunks;
      const Range panels =
          part_of(panel_count(g.group_outputs), task / row_parts / g.chunks, column_parts);
      const float* x = g.read_chunk(input(call, 0), chunk, thread);

      const auto convolve = [&](Range windows, Axis pixels, int pixel_count) {
        float* y = g.pooled ? blocks.rows(thread) : output(call) + windows.first * g.y.c;
        for (int group = 0; group < g.conv.groups; ++group)
          multiply({.m = pixel_count,
                    .n = g.group_outputs,
                    .k = g.filter_size,
                    .a = x + group * g.group_inputs,
                    .a_rows = pixels,
                    .a_columns = {.table = g.taps, .run = g.run_length},
                    .b = {.data = filters[group], .packed = true},
                    .c = y + group * g.group_outputs,
                    .c_rows = {g.y.c},
                    .bias = affine.shift + group * g.group_outputs,
                    .bounds = g.pooled ? Bounds{} : Bounds::of(call.problem),
                    .deep = is_deep(),
                    .panels = panels,
                    .arithmetic = call.arithmetic,
                    .lookahead = call.buffers.lookahead});
        if (g.pooled) blocks.pool(call, windows, thread);
      };
      blocks.for_each(chunk, convolve, task % row_parts, row_parts);
    });
  }

  void pack(const Call& call) const {
    affine.prepare(call);
    const bool normalized = call.problem.find<op::BatchNorm>() != nullptr;
    const int panels = panel_count(g.group_outputs);
    for_ranges(call.pool, g.conv.groups * panels, g.filter_size * panel_width, [&](Range range) {
      for (int i = range.first; i < range.end; ++i) {
        const float* weights = input(call, 1) + i / panels * g.group_outputs * g.filter_size;
        pack_panel({weights, 1, g.filter_size}, g.filter_size, g.group_outputs, i % panels,
                   call.arithmetic, filters[i / panels],
                   normalized ? affine.scale + i / panels * g.group_outputs : nullptr);
      }
    });
  }

 private:
  bool is_deep() const {
    return lanes == 16 && g.conv.window.area() == 1 && g.filter_size * g.group_outputs >= 1 << 15;
  }

  ConvGeometry g;
  Blocks blocks;
  int column_parts, row_parts;
  Affine affine;
  Slots<float> filters;  // by group
};

/// One GEMM for each run of taps. Scattering wastes no work on strides or padding, as
/// convolving dy with the flipped filter would.
class DirectGradInput {
 public:
  DirectGradInput(const Problem& problem, int threads, Workspace& workspace)
      : g(problem, threads, workspace),
        blocks(g, threads, workspace),
        // Only a pointwise convolution's columns of dx do not overlap, so only those are divided
        // among threads.
        column_parts(g.pointwise ? column_parts_for(g.run_length, g.chunks, threads) : 1) {}

  void run(const Call& call) const {
    g.fill_tables();
    call.pool.for_each(g.chunks * column_parts, [&](int task, int thread) {
      const int chunk = task % g.chunks;
      const Range panels = part_of(panel_count(g.run_length), task / g.chunks, column_parts);
      float* dx = g.begin_gradient(output(call), chunk, thread);
      blocks.for_each(chunk, [&](Range windows, Axis pixels, int pixel_count) {
        const float* dy = blocks.gradient(call, windows, thread);
        for (int group = 0; group < g.conv.groups; ++group)
          for (int tap = 0; tap < g.filter_size; tap += g.run_length)
            multiply({.m = pixel_count,
                      .n = g.run_length,
                      .k = g.group_outputs,
                      .a = dy + group * g.group_outputs,
                      .a_rows = {g.y.c},
                      .a_columns = {1},
                      .b = {input(call, 1) + group * g.group_outputs * g.filter_size + tap,
                            g.filter_size},
                      .c = dx + group * g.group_inputs + g.taps[tap],
                      .c_rows = pixels,
                      .accumulate = !g.pointwise,
                      .panels = panels,
                      .arithmetic = call.arithmetic,
                      .lookahead = call.buffers.lookahead});
      });
      g.end_gradient(output(call), chunk, thread);
    });
  }

 private:
  ConvGeometry g;
  Blocks blocks;
  int column_parts;
};

/// Sums dWᵀ, whose rows are as long as there are output channels, so that the vectors are full
/// even in a first layer with one input channel.
class DirectGradWeight {
 public:
  DirectGradWeight(const Problem& problem, int threads, Workspace& workspace)
      : g(problem, threads, workspace),
        blocks(g, threads, workspace),
        shares(problem, g, threads, workspace) {}

  void run(const Call& call) const {
    g.fill_tables();
    call.pool.for_each(shares.tasks(), [&](int task, int thread) { sum(call, task, thread); });
    shares.add_up_transposed(g, call);
  }

 private:
  void sum(const Call& call, int task, int thread) const {
    const Range chunks = shares.chunks(g, task);
    bool started = false;
    for (int chunk = chunks.first; chunk < chunks.end; ++chunk) {
      const float* x = g.read_chunk(input(call, 1), chunk, thread);
      blocks.for_each(chunk, [&](Range windows, Axis pixels, int pixel_count) {
        const float* dy = blocks.gradient(call, windows, thread);
        for (int group = 0; group < g.conv.groups; ++group) {
          const int first_channel = group * g.group_outputs;
          multiply({.m = g.filter_size,
                    .n = g.group_outputs,
                    .k = pixel_count,
                    .a = x + group * g.group_inputs,
                    .a_rows = {.table = g.taps, .run = g.run_length},
                    .a_columns = pixels,
                    .b = {dy + first_channel, g.y.c},
                    .c = shares.sums[shares.batch_part(task)] + first_channel,
                    .c_rows = {g.y.c},
                    .accumulate = started,
                    .panels = shares.panels(g, task),
                    .arithmetic = call.arithmetic,
                    .lookahead = call.buffers.lookahead});
        }
        started = true;
      });
    }
  }

  ConvGeometry g;
  Blocks blocks;
  WeightGradientShares shares;
};

const char* direct_name(const Offers& offers) {
  return offers.arithmetic == Arithmetic::fp32 ? "direct" : "direct bf16";
}

}  // namespace

void offer_direct_conv(Offers& offers) {
  offer_with_workspace<DirectConv>(offers, direct_name(offers));
}
void offer_direct_grad_input(Offers& offers) {
  offer_with_workspace<DirectGradInput>(offers, direct_name(offers));
}
void offer_direct_grad_weight(Offers& offers) {
  offer_with_workspace<DirectGradWeight>(offers, direct_name(offers));
}

}  // namespace convlet::cpu::CONVLET_ISA
