// Dropout. The mask is never stored: drawing it again in the backward pass is cheaper than the
// trip to memory, since Philox runs on several vectors of counters at once.
#include <bit>

#include "runtime/cpu/kernels/kernel.h"
#include "runtime/cpu/kernels/kernels.h"
#include "runtime/graph/random.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

constexpr int mask_part = 32 * DropoutMask::block_size;

struct RoundKeys {
  explicit RoundKeys(std::uint64_t seed) {
    for (std::uint32_t round = 0; round < Philox::rounds; ++round) {
      first[round] = Words{} + (seed + std::uint64_t{round} * Philox::key_step0);
      second[round] = Words{} + ((seed >> 32) + std::uint64_t{round} * Philox::key_step1);
    }
  }

  Words first[Philox::rounds];
  Words second[Philox::rounds];
};

/// factors[i] = mask.keeps(first + i) ? scale : 0, for one piece of the mask.
void draw_factors(const DropoutMask mask, const RoundKeys& keys, int first, float scale,
                  float* factors) {
  static_assert(std::endian::native == std::endian::little);
  constexpr int width = sizeof(Words) / sizeof(std::uint64_t);
  constexpr int together = 2;  // to cover the latency of the products
  Words count_up;
  for (int i = 0; i < width; ++i) count_up[i] = i;

  std::uint16_t draws[mask_part];
  for (int block = 0; block < mask_part / DropoutMask::block_size; block += together * width) {
    // philox(), with each word in the lower half of a 64-bit lane. The upper half is ignored.
    Words a[together], b[together], c[together], d[together];
    for (int k = 0; k < together; ++k) {
      a[k] = count_up + (first / DropoutMask::block_size + block + k * width);
      b[k] = Words{} + mask.sample, c[k] = Words{} + mask.step, d[k] = Words{} + mask.layer;
    }
    for (int round = 0; round < Philox::rounds; ++round)
      for (int k = 0; k < together; ++k) {
        const Words p = multiply_lower(a[k], Philox::factor0);
        const Words q = multiply_lower(c[k], Philox::factor1);
        a[k] = q >> 32 ^ (b[k] ^ keys.first[round]), b[k] = q;
        c[k] = p >> 32 ^ (d[k] ^ keys.second[round]), d[k] = p;
      }
    for (int k = 0; k < together; ++k) {
      const Words halves[]{(a[k] & 0xFFFFFFFF) | b[k] << 32, (c[k] & 0xFFFFFFFF) | d[k] << 32};
      std::uint64_t words[2 * width];
      for (int i = 0; i < width; ++i) words[2 * i] = halves[0][i], words[2 * i + 1] = halves[1][i];
      std::memcpy(draws + (block + k * width) * DropoutMask::block_size, words, sizeof words);
    }
  }
  for (int i = 0; i < mask_part; ++i) factors[i] = draws[i] >= mask.threshold ? scale : 0;
}

void dropout(const Call& call) {
  const auto& op = op_of<op::Dropout>(call.problem);
  const TensorType& type = call.problem.inputs[0];
  const int sample_size = type.sample_size();
  const int mask_size = op.whole_channels ? type.c : sample_size;
  const auto scale = static_cast<float>(1 / (1 - op.chance));
  for_ranges(call.pool, type.n, sample_size, [&](Range samples) {
    const float* x = input(call, 0);
    float* y = output(call);
    const RoundKeys keys(input<StepState>(call, 1)->seed);
    float factors[mask_part];
    const int together = op.shared_mask ? samples.size() : 1;
    for (int sample = samples.first; sample < samples.end; sample += together)
      for (int first = 0; first < mask_size; first += mask_part) {
        draw_factors({op, *input<StepState>(call, 1), sample}, keys, first, scale, factors);
        const int count = std::min(mask_part, mask_size - first);
        const int end = (sample + together) * sample_size;
        for (int start = sample * sample_size + first; start < end; start += mask_size)
          for (int i = 0; i < count; i += lanes)
            store(y + start + i, load(x + start + i) * load(factors + i), count - i);
      }
  });
}

}  // namespace

void offer(const op::Dropout& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", dropout);
}

}  // namespace convlet::cpu::CONVLET_ISA
