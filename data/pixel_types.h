// Code that is written once for pixels of any type.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "convlet/core/tensor_type.h"

namespace convlet {

/// Calls work(zero) with a zero of the C++ type that such pixels have.
auto with_pixel_type(DType dtype, const auto& work) {
  if (dtype == DType::u8) return work(std::uint8_t{});
  if (dtype == DType::u16) return work(std::uint16_t{});
  return work(float{});
}

/// The values in some bytes. They can be changed if the bytes can.
template <class Value>
auto values_in(auto& bytes) {
  constexpr bool is_const = std::is_const_v<std::remove_pointer_t<decltype(bytes.data())>>;
  return std::span(
      reinterpret_cast<std::conditional_t<is_const, const Value, Value>*>(bytes.data()),
      bytes.size() / sizeof(Value));
}

/// Calls work(values), with the bytes as a span of their type.
auto with_values(DType dtype, auto& bytes, const auto& work) {
  return with_pixel_type(dtype, [&]<class Value>(Value) { return work(values_in<Value>(bytes)); });
}

template <class Value>
constexpr Value white_pixel = std::is_integral_v<Value> ? std::numeric_limits<Value>::max() : 1;

/// Converts a number to a pixel. Integer types round and clip it, and floats keep it as it is.
template <class Value>
Value nearest_pixel(double number) {
  if constexpr (std::is_integral_v<Value>)
    number = std::clamp<double>(number + 0.5, 0, white_pixel<Value>);
  return static_cast<Value>(number);
}

}  // namespace convlet
