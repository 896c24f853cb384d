#include "data/pixel_range.h"

namespace convlet {

bool PixelRange::fits(double black, double white) const {
  const double overshoot = 0.1 * white;  // as resampling leaves it
  return low_ >= black - overshoot && high_ <= white + overshoot;
}

PixelScale PixelRange::natural_scale() const {
  const auto bytes_if = [](bool lossless) { return lossless ? DType::u8 : DType::f32; };
  // Numbers that are all near 0 pass for the level 0, but their detail lies below it.
  if (fits(0, 1) && (high_ > 0.25 || whole_ || low_ >= 0))
    return {bytes_if(unit_bytes_ && (whole_ || high_ - low_ > 0.5 / 255)), 0, 1};
  if (fits(-1, 1) && low_ < -0.25)
    return {bytes_if(signed_bytes_), -1, 1, NumberScale::signed_pixels};
  if (whole_ && low_ >= 0 && high_ <= 65535)
    return high_ <= 255 ? PixelScale{DType::u8, 0, 255}
                        : PixelScale{widened_bytes_ ? DType::u8 : DType::u16, 0, 65535};
  // Bytes that were resampled as floats.
  if (fits(0, 255) && high_ - low_ >= 64 && past_bytes_ <= count_ / 20) return {DType::u8, 0, 255};
  return {DType::f32, 0, 1, NumberScale::unscaled};
}

std::optional<PixelScale> PixelRange::scale_as(DType dtype, NumberScale kind) const {
  if (kind == NumberScale::unscaled) return PixelScale{dtype, 0, white_of(dtype), kind};
  // Floats such as reflectances may run well past the range that the training images had.
  const bool is_signed = kind == NumberScale::signed_pixels;
  if (dtype == DType::f32 && !whole_ && low_ > (is_signed ? -64 : -0.9) && high_ < 64)
    return PixelScale{dtype, is_signed ? -1.0 : 0.0, 1, kind};
  const bool small = low_ > -2 && high_ < 2;
  if (dtype == DType::u16 && (whole_ || !small))
    return fits(0, 65535) ? std::optional(PixelScale{dtype, 0, 65535}) : std::nullopt;
  if (small && (is_signed || (fits(-1, 1) && low_ < -0.25)))
    return PixelScale{dtype, -1, 1, NumberScale::signed_pixels};
  if (small && low_ >= -0.25) return PixelScale{dtype, 0, 1};
  // Below this lie standardized pixels, whose scale cannot be known.
  if (low_ < -0.1 * std::min(high_, 255.0) || high_ > 65535) return std::nullopt;
  return PixelScale{dtype, 0, fits(0, 255) ? 255.0 : 65535.0};
}

}  // namespace convlet
