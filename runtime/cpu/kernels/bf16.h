// bfloat16 is the upper half of a float. A pair of them takes one float's place, so the matrix
// GEMM reads pairs just as it reads floats, and does two steps of its sum with each instruction.
// The sums stay in float.
#pragma once

#include "runtime/cpu/kernels/simd.h"

namespace convlet::cpu::CONVLET_ISA {

#ifdef __AVX512BF16__
constexpr bool can_use_bf16 = true;  // if Offers::arithmetic says that the CPU has it too

/// Lane i pairs lane i of `first` with lane i of `second`.
inline Packet pair_up(Packet first, Packet second) {
  using Halves = std::uint16_t __attribute__((vector_size(sizeof(Packet))));
  const auto both = Halves(_mm512_cvtne2ps_pbh(second, first));
  return Packet(__builtin_shufflevector(both, both, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22,
                                        7, 23, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30,
                                        15, 31));
}

/// Pairs neighbouring lanes, and so writes half a packet.
inline void store_pairs(float* to, Packet value) {
  _mm256_storeu_ps(to, __m256(_mm512_cvtneps_pbh(value)));
}

inline Packet multiply_add_pairs(Packet a, Packet b, Packet sum) {
  return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b));
}
#else
constexpr bool can_use_bf16 = false;

Packet pair_up(Packet first, Packet second);
void store_pairs(float* to, Packet value);
Packet multiply_add_pairs(Packet a, Packet b, Packet sum);
#endif

}  // namespace convlet::cpu::CONVLET_ISA
