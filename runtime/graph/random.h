// Counter-based random numbers: a draw is a pure function of the seed and of where it is needed.
// Masks are therefore the same on any device and thread count, and there is no state to save.
#pragma once

#include <cstdint>

#include "convlet/core/op_parts.h"

namespace convlet {

struct RandomWords {
  std::uint32_t a, b, c, d;
};

/// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011).
struct Philox {
  static constexpr int rounds = 10;
  static constexpr std::uint32_t factor0 = 0xD2511F53, factor1 = 0xCD9E8D57;
  static constexpr std::uint32_t key_step0 = 0x9E3779B9, key_step1 = 0xBB67AE85;
};

[[gnu::always_inline]] constexpr RandomWords philox(std::uint64_t seed, RandomWords x) {
  auto key0 = static_cast<std::uint32_t>(seed);
  auto key1 = static_cast<std::uint32_t>(seed >> 32);
#if defined(__GNUC__) && !defined(__NVCC__)
#pragma GCC unroll 10
#endif
  for (int round = 0; round < Philox::rounds; ++round) {
    const std::uint64_t p = std::uint64_t{Philox::factor0} * x.a;
    const std::uint64_t q = std::uint64_t{Philox::factor1} * x.c;
    x = {static_cast<std::uint32_t>(q >> 32) ^ x.b ^ key0, static_cast<std::uint32_t>(q),
         static_cast<std::uint32_t>(p >> 32) ^ x.d ^ key1, static_cast<std::uint32_t>(p)};
    key0 += Philox::key_step0;
    key1 += Philox::key_step1;
  }
  return x;
}

/// The mask of one dropout layer for one sample. Element e is decided by 16 bits of the 128 that
/// Philox gives for block e / 8.
struct DropoutMask {
  static constexpr int block_size = 8;

  std::uint64_t seed;
  std::uint32_t layer, step, sample;
  std::uint32_t threshold;  // a draw below it drops the element

  /// `op` is an op::Dropout, or a GPU kernel with the same fields.
  template <class Dropout>
  constexpr DropoutMask(const Dropout& op, const StepState& state, int sample_in_plan)
      : seed(state.seed),
        layer(op.layer),
        step(state.step),
        sample(op.shared_mask ? ~0U : state.first_sample + sample_in_plan),
        threshold(static_cast<std::uint32_t>(op.chance * 65536)) {}

  [[gnu::always_inline]] constexpr RandomWords block(std::uint32_t index) const {
    return philox(seed, {index, sample, step, layer});
  }

  constexpr bool keeps(int element) const {
    const RandomWords words = block(element / block_size);
    const int pair = element % block_size / 2;
    const std::uint32_t word = pair == 0   ? words.a
                               : pair == 1 ? words.b
                               : pair == 2 ? words.c
                                           : words.d;
    return (element % 2 == 0 ? word & 0xFFFF : word >> 16) >= threshold;
  }
};

/// A sequence of random numbers for work on the host. In Philox's counter, the purpose stands where
/// a dropout mask has its layer.
class RandomStream {
 public:
  enum class Purpose : std::uint32_t { weights = 0x80000000, shuffle, hold_out, augment, crop };

  constexpr RandomStream(std::uint64_t seed, Purpose purpose, std::uint32_t index,
                         std::uint32_t item = 0)
      : seed_(seed), counter_{0, item, index, static_cast<std::uint32_t>(purpose)} {}

  /// Uniform in [0, 1).
  constexpr double uniform() {
    const RandomWords words = philox(seed_, counter_);
    if (++counter_.a == 0) ++counter_.b;
    return static_cast<double>(std::uint64_t{words.a} << 21 | words.b >> 11) * 0x1p-53;
  }

  /// Fisher–Yates. std::shuffle would give another order with another standard library.
  template <class Items>
  constexpr void shuffle(Items& items) {
    for (auto left = items.size(); left > 1; --left) {
      const auto pick = static_cast<decltype(left)>(uniform() * static_cast<double>(left));
      const auto picked = items[pick];
      items[pick] = items[left - 1];
      items[left - 1] = picked;
    }
  }

 private:
  std::uint64_t seed_;
  RandomWords counter_;
};

}  // namespace convlet
