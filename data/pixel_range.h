// What arrays, tables and files of floats leave unsaid: the scale of their numbers.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "data/picture.h"
#include "data/pixel_types.h"

namespace convlet {

/// How numbers become pixels.
struct PixelScale {
  DType dtype = DType::u8;
  double black = 0;
  double white = 1;
  NumberScale kind = NumberScale::pixels;

  /// Of number(0), number(1) and so on.
  Picture picture(ImageShape shape, const auto& number) const {
    Picture result = Picture::black(shape, dtype);
    const double factor = white_of(dtype) / (white - black);
    with_values(dtype, result.pixels, [&]<class Value>(std::span<Value> values) {
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = nearest_pixel<Value>((number(i) - black) * factor);
    });
    return result;
  }
};

/// Larger numbers mark missing values, as -3.4e38 does in maps. False for NaN too.
inline bool is_usable_pixel(double number) { return std::abs(number) < 1e30; }

/// Sees every number of a split, and then chooses their scale.
class PixelRange {
 public:
  /// False if it is no usable pixel.
  bool add(double number) {
    low_ = std::min(low_, number);
    high_ = std::max(high_, number);
    ++count_;
    past_bytes_ += number < -3 || number > 258 ? 1 : 0;
    whole_ = whole_ && number == std::floor(number);
    widened_bytes_ = widened_bytes_ && whole_ && number == 257 * std::floor(number / 257);
    unit_bytes_ = unit_bytes_ && is_level(255 * number);
    signed_bytes_ = signed_bytes_ && is_level(127.5 * (number + 1));
    return is_usable_pixel(number);
  }
  double low() const { return low_; }
  double high() const { return high_; }

  /// The narrowest type that keeps the numbers' detail.
  PixelScale natural_scale() const;
  /// To go with data of that type and kind. Empty if the numbers cannot.
  std::optional<PixelScale> scale_as(DType dtype, NumberScale kind) const;

 private:
  /// Whether it is a byte but for the error of a half float, or lies outside where bytes do.
  static bool is_level(double level) {
    return level < 0 || level > 255 || std::abs(level - std::floor(level + 0.5)) < 0.15;
  }
  bool fits(double black, double white) const;

  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
  std::size_t count_ = 0;
  std::size_t past_bytes_ = 0;
  bool whole_ = true;
  // Whether the numbers are bytes that were brought to 0..65535, to 0..1 or to -1..1.
  bool widened_bytes_ = true;
  bool unit_bytes_ = true;
  bool signed_bytes_ = true;
};

}  // namespace convlet
