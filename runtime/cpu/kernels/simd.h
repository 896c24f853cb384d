// Eigen's packets under short names. A packet is the widest vector of floats that the instruction
// set has, so that one source serves them all. The build names the namespace for the set
// (CONVLET_ISA) and renames Eigen's too, which keeps the copies apart.
//
// Loads are always whole, and may run past a tensor's end (see HostDevice::slack_bytes). Stores
// never do. A tail therefore goes through the same instructions as the rest, and an image's result
// does not depend on its place in the batch.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <cstring>

namespace convlet::cpu::CONVLET_ISA {

using Packet = Eigen::internal::packet_traits<float>::type;
constexpr int lanes = Eigen::internal::packet_traits<float>::size;
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int vector_registers = 32;
#else
constexpr int vector_registers = 16;
#endif

using Eigen::internal::pand;
using Eigen::internal::pcmp_eq;
using Eigen::internal::pcmp_lt;
using Eigen::internal::pexp;
using Eigen::internal::pmadd;
using Eigen::internal::pmax;
using Eigen::internal::pmin;
using Eigen::internal::pselect;
using Eigen::internal::psqrt;

inline Packet broadcast(float value) { return Eigen::internal::pset1<Packet>(value); }
inline Packet load(const float* from) { return Eigen::internal::ploadu<Packet>(from); }
inline void store(float* to, Packet value) { Eigen::internal::pstoreu(to, value); }

/// Stores the first `count` lanes, or all of them if `count` is larger.
inline void store(float* to, Packet value, int count) {
  if (count >= lanes) return store(to, value);
#ifdef __AVX512F__
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), value);
#elif defined(__AVX2__)
  // In pieces, since AMD's CPUs before Zen 4 take dozens of cycles over a masked store.
  __m128 part = _mm256_castps256_ps128(value);
  if ((count & 4) != 0) _mm_storeu_ps(to, part), part = _mm256_extractf128_ps(value, 1), to += 4;
  if ((count & 2) != 0)
    _mm_storeu_si64(to, _mm_castps_si128(part)), part = _mm_movehl_ps(part, part), to += 2;
  if ((count & 1) != 0) _mm_store_ss(to, part);
#else
  for (int i = 0; i < lanes; ++i)
    if (i < count) to[i] = value[i];
#endif
}

/// 1 / x for finite x other than 0, accurate to about 1 ulp.
inline Packet reciprocal(Packet x) {
#ifdef __AVX512F__
  const Packet rough =
      _mm512_rcp14_ps(x);  // with one Newton step, three times as fast as a division
  return rough + rough * (1.0F - x * rough);
#else
  return 1.0F / x;
#endif
}

/// A packet's bits as 64-bit words.
using Words = std::uint64_t __attribute__((vector_size(sizeof(Packet))));

/// The 64-bit products of the words' lower halves.
inline Words multiply_lower(Words a, std::uint32_t b) {
#ifdef __AVX512F__
  return Words(_mm512_mul_epu32(__m512i(a), _mm512_set1_epi64(b)));
#elif defined(__AVX2__)
  return Words(_mm256_mul_epu32(__m256i(a), _mm256_set1_epi64x(b)));
#elif defined(__SSE2__)
  return Words(_mm_mul_epu32(__m128i(a), _mm_set1_epi64x(b)));
#elif defined(__aarch64__)
  return Words(vmull_n_u32(vmovn_u64(uint64x2_t(a)), b));
#else
  return (a & 0xFFFFFFFF) * b;
#endif
}

/// Bit i is set where lane i is not zero.
inline unsigned nonzero_lanes(Packet value) {
#ifdef __AVX512F__
  return _mm512_cmp_ps_mask(value, broadcast(0), _CMP_NEQ_UQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps(_mm256_cmp_ps(value, broadcast(0), _CMP_NEQ_UQ));
#elif defined(__SSE2__)
  return _mm_movemask_ps(_mm_cmpneq_ps(value, broadcast(0)));
#elif defined(__aarch64__)
  return vaddvq_u32(vbicq_u32(uint32x4_t{1, 2, 4, 8}, vceqzq_f32(value)));
#else
  unsigned bits = 0;
  for (int i = 0; i < lanes; ++i) bits |= (value[i] != 0 ? 1U : 0U) << i;
  return bits;
#endif
}

inline void copy(const float* from, int count, float* to) {
  std::memcpy(to, from, sizeof(float) * count);
}
inline void clear(float* to, int count) { std::memset(to, 0, sizeof(float) * count); }

using Square = Eigen::internal::PacketBlock<Packet, lanes>;

[[gnu::always_inline]] inline void transpose(Square& square) {
#ifdef __AVX512F__
  // Four perfect shuffles of the rows, which is half as many instructions as Eigen's way.
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    const Square old = square;
#pragma GCC unroll 8
    for (int i = 0; i < lanes / 2; ++i) {
      const Packet a = old.packet[i], b = old.packet[i + lanes / 2];
      square.packet[2 * i] =
          __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      square.packet[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
                                                         13, 29, 14, 30, 15, 31);
    }
  }
#else
  Eigen::internal::ptranspose(square);
#endif
}

/// to(column, row) = from(row, column). The strides are those of the rows of each.
inline void transpose(const float* from, int from_stride, int rows, int columns, float* to,
                      int to_stride) {
  const auto square = [=](int row, int column, int height, int width)
      __attribute__((always_inline)) {
    Square block;
    for (int i = 0; i < lanes; ++i)
      block.packet[i] = i < height ? load(from + (row + i) * from_stride + column) : broadcast(0);
    transpose(block);
    for (int i = 0; i < lanes; ++i)
      if (i < width) store(to + (column + i) * to_stride + row, block.packet[i], height);
  };
  for (int row = 0; row < rows; row += lanes)
    for (int column = 0; column < columns; column += lanes)
      if (row + lanes <= rows && column + lanes <= columns)
        square(row, column, lanes, lanes);  // compiled without the tests
      else
        square(row, column, rows - row, columns - column);
}

}  // namespace convlet::cpu::CONVLET_ISA
