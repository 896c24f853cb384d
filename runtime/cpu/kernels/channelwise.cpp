// Ops that treat each channel on its own, across the whole batch: sums, scales and batch norm. A
// tensor is a matrix with one column for each channel, and threads take bands of its rows.
#include <cmath>

#include "runtime/cpu/kernels/kernel.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

// So many channels are handled at a time, which lets their state live on the stack.
constexpr int channel_block = 128;

struct TwoPackets {
  Packet first;
  Packet second;
};

/// Sums both parts of term(index, channel) down the rows, and calls finish(channel, sum, sum).
/// The bands depend on the shape alone. Summing in three levels keeps long sums accurate.
void sum_columns(ThreadPool& pool, const TensorType& type, const auto& term, const auto& finish) {
  constexpr int max_bands = 32;
  constexpr int rows_per_sum = 16;
  const int channels = type.c;
  for (int block = 0; block < channels; block += channel_block) {
    const int width = std::min(channel_block, channels - block);
    const int bands = std::clamp(type.rows() * width / 8192, 1, max_bands);
    TwoPackets sums[max_bands][channel_block / lanes];
    pool.for_each(bands, [&, term](int band, int /*thread*/) {
      const Range rows = part_of(type.rows(), band, bands);
      for (int c = 0; c < width; c += lanes) sums[band][c / lanes] = {broadcast(0), broadcast(0)};
      for (int first = rows.first; first < rows.end; first += rows_per_sum)
        for (int c = 0; c < width; c += lanes) {
          TwoPackets sum{broadcast(0), broadcast(0)};
          for (int row = first; row < std::min(first + rows_per_sum, rows.end); ++row) {
            const TwoPackets value = term(row * channels + block + c, block + c);
            sum = {sum.first + value.first, sum.second + value.second};
          }
          sums[band][c / lanes].first += sum.first;
          sums[band][c / lanes].second += sum.second;
        }
    });
    for (int c = 0; c < width; ++c) {
      double first = 0;
      double second = 0;
      for (int band = 0; band < bands; ++band) {
        first += sums[band][c / lanes].first[c % lanes];
        second += sums[band][c / lanes].second[c % lanes];
      }
      finish(block + c, first, second);
    }
  }
}

/// output[index] = apply(prepare(channel), index)
void map_columns(const Call& call, const auto& prepare, const auto& apply) {
  const int channels = call.problem.outputs[0].c;
  for_ranges(call.pool, call.problem.outputs[0].rows(), channels, [&](Range rows) {
    const auto local_apply = apply;
    float* y = output(call);
    decltype(prepare(0)) prepared[channel_block / lanes];
    for (int block = 0; block < channels; block += channel_block) {
      const int width = std::min(channel_block, channels - block);
      for (int c = 0; c < width; c += lanes) prepared[c / lanes] = prepare(block + c);
      for (int row = rows.first; row < rows.end; ++row)
        for (int c = 0, i = row * channels + block; c < width; c += lanes, i += lanes)
          store(y + i, local_apply(prepared[c / lanes], i), width - c);
    }
  });
}

void sum_rows(const Call& call) {
  const float* x = input(call, 0);
  sum_columns(
      call.pool, call.problem.inputs[0],
      [=](int i, int /*c*/) {
        return TwoPackets{load(x + i), broadcast(0)};
      },
      [&](int c, double sum, double /*unused*/) { output(call)[c] = static_cast<float>(sum); });
}

/// One pass. Values are taken relative to a rough mean, or the variance would be the small
/// difference of two large sums.
void batch_stats(const Call& call) {
  const TensorType& type = call.problem.inputs[0];
  const float* x = input(call, 0);
  float* mean = output(call, 0);
  const int probes = std::min(type.rows(), 31);
  for (int c = 0; c < type.c; c += lanes) {
    Packet sum = broadcast(0);
    for (int i = 0; i < probes; ++i)
      sum += load(x + part_of(type.rows(), i, probes).first * type.c + c);
    store(mean + c, sum / static_cast<float>(probes), type.c - c);
  }
  sum_columns(
      call.pool, type,
      [=](int i, int c) {
        const Packet offset = load(x + i) - load(mean + c);
        return TwoPackets{offset, offset * offset};
      },
      [&](int c, double sum, double squares) {
        const double offset = sum / type.rows();
        mean[c] += static_cast<float>(offset);
        output(call, 1)[c] =
            static_cast<float>(std::max(squares / type.rows() - offset * offset, 0.0));
      });
}

void batch_norm(const Call& call) {
  struct Terms {
    Packet mean, scale, bias;
  };
  const float* x = input(call, 0);
  const Bounds bounds = Bounds::of(call.problem);
  const double epsilon = op_of<op::BatchNorm>(call.problem).epsilon;
  map_columns(
      call,
      [&](int c) {
        return Terms{load(input(call, 1) + c),
                     load(input(call, 3) + c) * inverse_deviation(input(call, 2) + c, epsilon),
                     load(input(call, 4) + c)};
      },
      [=](const Terms& t, int i) { return bounds((load(x + i) - t.mean) * t.scale + t.bias); });
}

void batch_norm_grad_weights(const Call& call) {
  const float* dy = input(call, 0);
  const float* x = input(call, 1);
  const float* mean = input(call, 2);
  sum_columns(
      call.pool, call.problem.inputs[0],
      [=](int i, int c) {
        return TwoPackets{load(dy + i) * (load(x + i) - load(mean + c)), load(dy + i)};
      },
      [&](int c, double weighted, double sum) {
        const double deviation =
            std::sqrt(input(call, 3)[c] + op_of<op::BatchNormGradWeights>(call.problem).epsilon);
        output(call, 0)[c] = static_cast<float>(weighted / deviation);
        output(call, 1)[c] = static_cast<float>(sum);
      });
}

void batch_norm_grad_input(const Call& call) {
  struct Terms {
    Packet mean, scale, through_mean, through_variance;
  };
  const float* dy = input(call, 0);
  const float* x = input(call, 3);
  const double epsilon = op_of<op::BatchNormGradInput>(call.problem).epsilon;
  const auto scale = [&](int c) {
    return load(input(call, 2) + c) * inverse_deviation(input(call, 1) + c, epsilon);
  };
  if (x == nullptr)
    return map_columns(call, scale, [=](Packet factor, int i) { return load(dy + i) * factor; });

  const float share = 1 / static_cast<float>(call.problem.inputs[0].rows());
  map_columns(
      call,
      [&](int c) {
        return Terms{
            load(input(call, 4) + c), scale(c), load(input(call, 6) + c) * share,
            load(input(call, 5) + c) * inverse_deviation(input(call, 1) + c, epsilon) * share};
      },
      [=](const Terms& t, int i) {
        return (load(dy + i) - t.through_mean - (load(x + i) - t.mean) * t.through_variance) *
               t.scale;
      });
}

void scale_channels(const Call& call) {
  const float* x = input(call, 0);
  const float* bias = input(call, 2);
  map_columns(
      call,
      [&](int c) {
        return TwoPackets{load(input(call, 1) + c),
                          bias != nullptr ? load(bias + c) : broadcast(0)};
      },
      [=](const TwoPackets& t, int i) { return pmadd(load(x + i), t.first, t.second); });
}

}  // namespace

void offer(const op::Scale& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", scale_channels);
}
void offer(const op::SumRows& /*op*/, Offers& offers) {
  // Unpooling only moves a channel's values about, so the pooled gradient has the same sums.
  if (offers.problem.fuses_at_most<op::MaxPoolGrad>()) offers.add("vector", sum_rows);
}
void offer(const op::BatchStats& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", batch_stats);
}
void offer(const op::BatchNorm& /*op*/, Offers& offers) {
  if (Bounds::cover(offers.problem)) offers.add("vector", batch_norm);
}
void offer(const op::BatchNormGradWeights& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", batch_norm_grad_weights);
}
void offer(const op::BatchNormGradInput& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", batch_norm_grad_input);
}

}  // namespace convlet::cpu::CONVLET_ISA
