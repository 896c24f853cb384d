// Dropout. The mask is never stored: drawing it again in the backward pass is cheaper than the
// trip to memory, since the compiler runs Philox on a whole vector of counters at once.
#include <bit>

#include "runtime/cpu/kernels/kernel.h"
#include "runtime/cpu/kernels/kernels.h"
#include "runtime/graph/random.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

constexpr int mask_piece = 32 * DropoutMask::block_size;

/// factors[i] = mask.keeps(first + i) ? scale : 0, for one piece of the mask.
void draw_factors(const DropoutMask mask, int first, float scale, float* factors) {
  static_assert(std::endian::native == std::endian::little);
  constexpr int blocks = mask_piece / DropoutMask::block_size;
  std::uint32_t words[blocks * 4];
  for (int i = 0; i < blocks; ++i) {
    const RandomWords block = mask.block(first / DropoutMask::block_size + i);
    words[4 * i] = block.a;
    words[4 * i + 1] = block.b;
    words[4 * i + 2] = block.c;
    words[4 * i + 3] = block.d;
  }
  std::uint16_t draws[mask_piece];
  std::memcpy(draws, words, sizeof draws);
  for (int i = 0; i < mask_piece; ++i) factors[i] = draws[i] >= mask.threshold ? scale : 0;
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
    float factors[mask_piece];
    const int together = op.shared_mask ? samples.size() : 1;
    for (int sample = samples.first; sample < samples.end; sample += together)
      for (int first = 0; first < mask_size; first += mask_piece) {
        draw_factors({op, *input<StepState>(call, 1), sample}, first, scale, factors);
        const int count = std::min(mask_piece, mask_size - first);
        const int end = (sample + together) * sample_size;
        for (int start = sample * sample_size + first; start < end; start += mask_size)
          for (int i = 0; i < count; i += lanes)
            store(y + start + i, load(x + start + i) * load(factors + i), count - i);
      }
  });
}

}  // namespace

void offer(const op::Dropout& /*op*/, Offers& offers) {
  if (!offers.problem.fused()) offers.add("vector", dropout);
}

}  // namespace convlet::cpu::CONVLET_ISA
