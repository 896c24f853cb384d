#pragma once

#include <cmath>
#include <cstdint>

namespace convlet {

/// Converts the bits of an IEEE 754 half. An infinity becomes NaN, since callers refuse both.
inline float half_to_float(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<float>(bits & 1023);
  const float size =
      exponent == 31 ? NAN
                     : std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  return (bits >> 15) != 0 ? -size : size;
}

}  // namespace convlet
