// What the instructions that only compute do. A register holds a value's bits in its low end.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/gpu/doubles/ptx.h"

namespace gpu_double::ptx {

using Bits = std::uint64_t;

/// With its sign, if its type has one, extended to 64 bits.
inline Bits widened(Bits value, Type type) {
  const int spare = 64 - type.bits;
  return type.kind == 's' ? static_cast<std::int64_t>(value << spare) >> spare
                          : value << spare >> spare;
}
inline float float_of(Bits value) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(value));
}
inline double real_of(Bits value, Type type) {
  return type.bits == 32 ? float_of(value) : std::bit_cast<double>(value);
}
/// Rounding an exact double again gives what one rounding would, for +, −, ×, ÷ and √.
inline Bits bits_of(double value, Type type) {
  return type.bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                         : std::bit_cast<Bits>(value);
}

inline Outcome compare(Bits a, Bits b, Type type) {
  const auto of = [](auto x, auto y) {
    return x < y ? less : x == y ? equal : x > y ? greater : unordered;
  };
  if (type.kind == 'f') return of(real_of(a, type), real_of(b, type));
  a = widened(a, type), b = widened(b, type);
  return type.kind == 's' ? of(static_cast<std::int64_t>(a), static_cast<std::int64_t>(b))
                          : of(a, b);
}

inline Bits convert(Bits value, Type from, Type to) {
  if (from.kind != 'f') {
    value = widened(value, from);
    return to.kind == 'f' ? bits_of(static_cast<double>(static_cast<std::int64_t>(value)), to)
                          : value;
  }
  const double real = real_of(value, from);
  if (to.kind == 'f') return bits_of(real, to);
  if (std::isnan(real)) return 0;
  const double least = to.kind == 's' ? -0x1p31 : 0;
  return static_cast<std::int64_t>(std::clamp(real, least, least + 0x1p32 - 1));
}

inline Bits compute_real(Code code, Type type, Bits first, Bits second, Bits third) {
  if (code == Code::mad)
    return bits_of(std::fma(float_of(first), float_of(second), float_of(third)), type);
  const double a = real_of(first, type), b = real_of(second, type);
  switch (code) {
    case Code::add: return bits_of(a + b, type);
    case Code::sub: return bits_of(a - b, type);
    case Code::mul: return bits_of(a * b, type);
    case Code::div: return bits_of(a / b, type);
    case Code::rcp: return bits_of(1 / a, type);
    case Code::sqrt: return bits_of(std::sqrt(a), type);
    case Code::ex2: return bits_of(std::exp2(a), type);
    case Code::lg2: return bits_of(std::log2(a), type);
    case Code::neg: return bits_of(-a, type);
    case Code::abs: return bits_of(std::abs(a), type);
    case Code::max: return bits_of(std::fmax(a, b), type);
    default: throw Fault("an instruction that floats lack");
  }
}

inline Bits compute_whole(Code code, Type type, Bits first, Bits second, Bits third) {
  const Bits a = widened(first, type), b = widened(second, type);
  const auto places = static_cast<std::uint32_t>(second);
  switch (code) {
    case Code::add: return a + b;
    case Code::sub: return a - b;
    case Code::mul:
    case Code::mul_wide: return a * b;
    case Code::mul_hi: return a * b >> 32;
    case Code::mad: return a * b + third;
    case Code::div:
      if (b == 0) throw Fault("a division by zero");
      return static_cast<std::int64_t>(a) / static_cast<std::int64_t>(b);
    case Code::neg: return -a;
    case Code::min: return compare(a, b, type) == less ? a : b;
    case Code::max: return compare(a, b, type) == greater ? a : b;
    case Code::and_: return a & b;
    case Code::or_: return a | b;
    case Code::xor_: return a ^ b;
    case Code::not_: return ~a;
    case Code::shl: return places < 64 ? a << places : 0;
    case Code::shr:
      if (type.kind == 's') return static_cast<std::int64_t>(a) >> std::min(places, 63U);
      return places < 64 ? a >> places : 0;
    case Code::bfe: return a >> places & ((Bits{1} << third) - 1);
    default: throw Fault("an instruction that integers lack");
  }
}

inline Bits compute(const Instruction& i, Bits a, Bits b, Bits c) {
  switch (i.code) {
    case Code::mov: return a;
    case Code::selp: return (c & 1) != 0 ? a : b;
    case Code::setp: return (compare(a, b, i.type) & i.outcomes) != 0 ? 1 : 0;
    case Code::cvt: return convert(a, i.source_type, i.type);
    default:
      return i.type.kind == 'f' ? compute_real(i.code, i.type, a, b, c)
                                : compute_whole(i.code, i.type, a, b, c);
  }
}

}  // namespace gpu_double::ptx
