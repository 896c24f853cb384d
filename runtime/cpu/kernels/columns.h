// Loops for ops that treat each channel on its own, across the whole batch. A tensor is a matrix
// with one column for each channel, and threads take bands of its rows.
#pragma once

#include "runtime/cpu/kernels/kernel.h"

namespace convlet::cpu::CONVLET_ISA {

// Channels are handled in blocks of this size, so that their state fits on the stack.
constexpr int channel_block = 128;

struct TwoPackets {
  Packet first;
  Packet second;

  void operator+=(const TwoPackets& more) { first += more.first, second += more.second; }
};

/// Sums both parts of term(prepare(channel), index) down the rows, and calls finish(channel, sums)
/// for each packet of channels. The bands depend on the shape alone. Summing in three levels keeps
/// long sums accurate.
inline void sum_columns(const Call& call, const auto& prepare, const auto& term,
                        const auto& finish) {
  const TensorType& type = call.problem.inputs[0];
  constexpr int max_tasks = 32;
  constexpr int rows_per_sum = 16;
  const int channels = type.c;
  for (int start = 0; start < channels; start += max_tasks * channel_block) {
    const int blocks = std::min(max_tasks, divide_up(channels - start, channel_block));
    const int bands =
        std::clamp(type.rows() * std::min(channel_block, channels) / 8192, 1, max_tasks / blocks);
    TwoPackets sums[max_tasks][channel_block / lanes];
    const auto sum_band = [&](int task, int /*thread*/) {
      const auto local_term = term;
      const int block = start + task % blocks * channel_block;
      const int width = std::min(channel_block, channels - block);
      const Range rows = part_of(type.rows(), task / blocks, bands);
      decltype(prepare(0)) prepared[channel_block / lanes];
      for (int c = 0; c < width; c += lanes)
        sums[task][c / lanes] = TwoPackets{}, prepared[c / lanes] = prepare(block + c);
      for (int first = rows.first; first < rows.end; first += rows_per_sum)
        for (int c = block; c < block + width; c += lanes) {
          look_ahead(call.buffers.lookahead, rows_per_sum / 2);
          const auto terms = prepared[(c - block) / lanes];
          TwoPackets sum{};
          for (int row = first; row < std::min(first + rows_per_sum, rows.end); ++row)
            sum += local_term(terms, row * channels + c);
          sums[task][(c - block) / lanes] += sum;
        }
    };
    if (type.size() >= 2 * 8192)
      call.pool.for_each(bands * blocks, sum_band);
    else
      for (int task = 0; task < bands * blocks; ++task) sum_band(task, 0);
    for (int c = 0; c < std::min(blocks * channel_block, channels - start); c += lanes) {
      TwoPackets total{};
      for (int band = 0; band < bands; ++band)
        total += sums[band * blocks + c / channel_block][c % channel_block / lanes];
      finish(start + c, total);
    }
  }
}

/// output[index] = apply(prepare(channel), index)
inline void map_columns(const Call& call, const auto& prepare, const auto& apply) {
  constexpr int rows_together = 8;  // a channel's terms stay in registers for this many rows
  const int channels = call.problem.outputs[0].c;
  for_ranges(call.pool, call.problem.outputs[0].rows(), channels, [&](Range rows) {
    const auto local_apply = apply;
    float* const y = output(call);
    decltype(prepare(0)) prepared[channel_block / lanes];
    for (int block = 0; block < channels; block += channel_block) {
      const int width = std::min(channel_block, channels - block);
      for (int c = 0; c < width; c += lanes) prepared[c / lanes] = prepare(block + c);
      for (int first = rows.first; first < rows.end; first += rows_together)
        for (int c = 0; c < width; c += lanes) {
          look_ahead(call.buffers.lookahead, rows_together / 2);
          const auto terms = prepared[c / lanes];
          const int end = std::min(first + rows_together, rows.end) * channels;
          for (int i = first * channels + block + c; i < end; i += channels)
            store(y + i, local_apply(terms, i), width - c);
        }
    }
  });
}

}  // namespace convlet::cpu::CONVLET_ISA
