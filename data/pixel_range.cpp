#include "data/pixel_range.h"

#include "runtime/system/fail.h"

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

PixelSpec PixelRange::natural_spec() const {
  const PixelScale scale = natural_scale();
  return {pixel_type_of(scale.dtype), scale.kind, scale.white > 1 ? scale.white : 0};
}

std::optional<PixelScale> PixelRange::scale_as(const PixelSpec& spec) const {
  const DType dtype = dtype_of(spec.type);
  const NumberScale kind = spec.scale;
  if (kind == NumberScale::unscaled) return PixelScale{dtype, 0, white_of(dtype), kind};
  if (spec.takes_any_floats && !(high_ >= (whole_ ? 2 : 64) && low_ >= -0.1 * high_))
    return PixelScale{DType::f32, 0, 1};
  const bool may_be_bytes = dtype == DType::u8 && spec.white > 255 && high_ <= 255;
  if (spec.white > 1 && fits(0, spec.white) && high_ >= 2 && low_ >= -0.1 * high_ && !may_be_bytes)
    return PixelScale{dtype, 0, spec.white};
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

PixelScale PixelRange::scale_by(const PixelSpec& spec, const std::string& name) const {
  const std::optional<PixelScale> scale = scale_as(spec);
  if (!scale)
    fail(
        "{} has pixels from {:g} to {:g}, which is not the scale of the training images; give them "
        "on that scale, without standardizing them",
        name, low_, high_);
  // Alone, an image must get the scale that it gets among the others.
  const bool is_brighter = scale->white > std::max(spec.white, 1.0) && scale->dtype != DType::u16;
  if ((is_brighter && lowest_peak_ <= (scale->white > 255 ? 255 : 1.1)) ||
      (scale->kind != spec.scale && scale->kind == NumberScale::signed_pixels &&
       highest_floor_ >= 0))
    fail(
        "{} has pixels from {:g} to {:g}, but some of its images seem to be on another scale; give "
        "them all as uint8, or as floats from 0 to 1",
        name, low_, high_);
  return *scale;
}

std::optional<PixelScale> rescaling_of(const ImageView& view, const PixelSpec& spec,
                                       const std::string& name) {
  const DType dtype = dtype_of(view.type);
  if (spec.scale == NumberScale::unscaled)
    return dtype == DType::f32 ? std::nullopt
                               : std::optional(PixelScale{DType::f32, 0, 1, spec.scale});
  if (dtype == DType::u8 || view.count == 0) return std::nullopt;

  const std::size_t size = image_type(view.shape).size();
  const std::span bytes(static_cast<const std::uint8_t*>(view.pixels),
                        view.count * size * bytes_of(dtype));
  PixelRange range;
  const bool is_usual = with_values(dtype, bytes, [&](auto values) {
    const auto is_in_range = [](float value) { return value >= 0 && value <= 1; };
    if (dtype == DType::f32 && spec.scale == NumberScale::pixels &&
        std::ranges::all_of(values, is_in_range))
      return true;
    for (std::size_t i = 0; i < view.count; ++i) range.add_image(values.subspan(i * size, size));
    return false;
  });
  if (is_usual) return std::nullopt;
  PixelScale scale = range.scale_by(spec, name);
  scale.dtype = DType::f32;
  return dtype == DType::f32 && scale.is_identity() ? std::nullopt : std::optional(scale);
}

}  // namespace convlet
