#include "app/samples/pixel_range.h"

#include <numeric>

#include "runtime/system/fail.h"

namespace convlet {

bool PixelRange::Extent::fits(double black, double white) const {
  const double overshoot = 0.1 * white;  // as resampling leaves it
  return low >= black - overshoot && high <= white + overshoot;
}

PixelScale PixelRange::natural_scale() const {
  const auto [low, high, whole] = all_;
  const auto bytes_if = [](bool lossless) { return lossless ? DType::u8 : DType::f32; };
  // Numbers that are all near 0 look like the byte 0, but 8 bits would lose their detail.
  if (all_.fits(0, 1) && (high > 0.25 || whole || low >= 0))
    return {bytes_if(unit_bytes_ && (whole || high - low > 0.5 / 255)), 0, 1};
  if (all_.fits(-1, 1) && low < -0.25)
    return {bytes_if(signed_bytes_), -1, 1, NumberScale::signed_pixels};
  if (whole && low >= 0 && high <= 65535)
    return high <= 255 ? PixelScale{DType::u8, 0, 255}
                       : PixelScale{widened_bytes_ ? DType::u8 : DType::u16, 0, 65535};
  // Bytes that were resampled as floats.
  if (all_.fits(0, 255) && high - low >= 64 && past_bytes_ <= count_ / 20)
    return {DType::u8, 0, 255};
  return {DType::f32, 0, 1, NumberScale::unscaled};
}

PixelSpec PixelRange::natural_spec() const {
  const PixelScale scale = natural_scale();
  return {pixel_type_of(scale.dtype), scale.kind, scale.white > 1 ? scale.white : 0};
}

std::optional<PixelScale> PixelRange::Extent::scale_as(const PixelSpec& spec) const {
  const DType dtype = dtype_of(spec.type);
  const NumberScale kind = spec.scale;
  if (kind == NumberScale::unscaled) return PixelScale{dtype, 0, white_of(dtype), kind};
  if (spec.takes_any_floats && !(high >= (whole ? 2 : 64) && low >= -0.1 * high))
    return PixelScale{DType::f32, 0, 1};
  const bool may_be_bytes = dtype == DType::u8 && spec.white > 255 && high <= 255;
  if (spec.white > 1 && fits(0, spec.white) && !fits(0, 1) && low >= -0.1 * high && !may_be_bytes)
    return PixelScale{dtype, 0, spec.white};
  // Floats such as reflectances may run well past the range that the training images had.
  const bool is_signed = kind == NumberScale::signed_pixels;
  if (dtype == DType::f32 && !whole && low > (is_signed ? -64 : -0.9) && high < 64)
    return PixelScale{dtype, is_signed ? -1.0 : 0.0, 1, kind};
  const bool small = low > -2 && high < 2;
  if (dtype == DType::u16 && (whole || !small))
    return fits(0, 65535) ? std::optional(PixelScale{dtype, 0, 65535}) : std::nullopt;
  if (small && (is_signed || (fits(-1, 1) && low < -0.75)))
    return PixelScale{dtype, -1, 1, NumberScale::signed_pixels};
  if (small && low >= -0.25) return PixelScale{dtype, 0, 1};
  // Lower values suggest standardized pixels, whose scale cannot be known.
  if (low < -0.1 * std::min(high, 255.0) || high > 65535) return std::nullopt;
  if (fits(0, 255)) return PixelScale{dtype, 0, 255};
  // Such numbers could be 12-bit or 16-bit pixels.
  return high < 65535.0 / 4 ? std::nullopt : std::optional(PixelScale{dtype, 0, 65535});
}

PixelScale PixelRange::scale_by(const PixelSpec& spec, const std::string& name) const {
  const std::optional<PixelScale> scale = all_.scale_as(spec);
  if (!scale)
    fail(
        "{} has pixels from {:g} to {:g}, which is not the scale of the training images; give them "
        "on that scale, without standardizing them",
        name, all_.low, all_.high);
  // On the training scale, an image may well be nearly black.
  if (scale->kind == spec.scale && scale->white == std::max(spec.white, 1.0)) return *scale;
  for (const Extent& image : images_)
    if (const auto alone = image.scale_as(spec);
        alone && (alone->black != scale->black || alone->white != scale->white))
      fail(
          "{} has pixels from {:g} to {:g}, but an image from {:g} to {:g} seems to be on another "
          "scale; give them all as uint8, or as floats from 0 to 1",
          name, all_.low, all_.high, image.low, image.high);
  return *scale;
}

void check_bytes(std::span<const std::uint8_t> image, const PixelSpec& spec,
                 const std::string& name) {
  if (spec.highest_mean < 1 &&
      std::accumulate(image.begin(), image.end(), 0.0) > 255 * spec.highest_mean * image.size())
    fail(
        "{} has 8 bits, and is far brighter than the model's 16-bit training images, which filled "
        "little of their range; give the original, with the bit depth and units of those",
        name);
}

std::optional<PixelScale> rescaling_of(const ImageView& view, const PixelSpec& spec,
                                       const std::string& name) {
  const DType dtype = dtype_of(view.type);
  if (spec.scale == NumberScale::unscaled)
    return dtype == DType::f32 ? std::nullopt
                               : std::optional(PixelScale{DType::f32, 0, 1, spec.scale});
  const std::size_t size = image_type(view.shape).size();
  const std::span bytes(static_cast<const std::uint8_t*>(view.pixels),
                        view.count * size * bytes_of(dtype));
  for (std::size_t i = 0; i < view.count && dtype == DType::u8; ++i)
    check_bytes(bytes.subspan(i * size, size), spec, name);
  if (dtype == DType::u8 || view.count == 0) return std::nullopt;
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
