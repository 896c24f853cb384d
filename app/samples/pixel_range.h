// Works out which numbers mean black and white in arrays, tables and files of floats.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "app/samples/picture.h"
#include "data/pixel_types.h"

namespace convlet {

/// How numbers become pixels.
struct PixelScale {
  DType dtype = DType::u8;
  double black = 0;
  double white = 1;
  NumberScale kind = NumberScale::pixels;

  /// True if the numbers need no rescaling.
  bool is_identity() const { return black == 0 && white == white_of(dtype); }
  /// Makes a picture whose i-th value is number(i), rescaled.
  Picture picture(ImageShape shape, const auto& number) const {
    Picture result = Picture::black(shape, dtype);
    const double factor = white_of(dtype) / (white - black);
    with_values(dtype, result.pixels, [&]<class Value>(std::span<Value> values) {
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = nearest_pixel<Value>((number(i) - black) * factor);
    });
    return result;
  }
  Picture rescaled(const Picture& given) const {
    return with_values(given.dtype, given.pixels, [&](auto values) {
      return this->picture(given.shape, [&](std::size_t i) { return values[i]; });
    });
  }
};

/// Larger numbers mark missing values, as -3.4e38 does in maps. False for NaN too.
inline bool is_usable_number(double number) { return std::abs(number) < 1e30; }

/// Sees every number of a split, and then chooses their scale.
class PixelRange {
 public:
  /// Returns false if a number fails is_usable_number.
  bool add_image(const auto& numbers) {
    Extent image;
    for (const double number : numbers) {
      if (!is_usable_number(number)) return false;
      image = {std::min(image.low, number), std::max(image.high, number),
               image.whole && number == std::floor(number)};
      add(number);
    }
    all_ = {std::min(all_.low, image.low), std::max(all_.high, image.high),
            all_.whole && image.whole};
    if (image.low != 0 || image.high != 0) images_.push_back(image);
    return true;
  }
  double low() const { return all_.low; }
  double high() const { return all_.high; }

  /// For training data: the narrowest type that keeps the numbers' detail, and their scale.
  PixelSpec natural_spec() const;
  /// The spec's scale, or another one if the numbers clearly have it. Fails if no scale fits, or if
  /// some image would get a different scale when read alone. `name` is for those messages.
  PixelScale scale_by(const PixelSpec& spec, const std::string& name) const;

 private:
  struct Extent {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    bool whole = true;

    bool fits(double black, double white) const;
    std::optional<PixelScale> scale_as(const PixelSpec& spec) const;
  };

  void add(double number) {
    ++count_;
    past_bytes_ += number < -3 || number > 258 ? 1 : 0;
    widened_bytes_ = widened_bytes_ && number == 257 * std::floor(number / 257);
    unit_bytes_ = unit_bytes_ && is_level(255 * number);
    signed_bytes_ = signed_bytes_ && is_level(127.5 * (number + 1));
  }
  PixelScale natural_scale() const;
  /// True if `level` is an integer to within float16 rounding, or lies outside 0..255.
  static bool is_level(double level) {
    return level < 0 || level > 255 || std::abs(level - std::floor(level + 0.5)) < 0.15;
  }

  Extent all_;
  std::vector<Extent> images_;  // those that are not all 0
  std::size_t count_ = 0;
  std::size_t past_bytes_ = 0;
  // Whether the numbers are bytes that were rescaled to 0..65535, to 0..1 or to -1..1.
  bool widened_bytes_ = true;
  bool unit_bytes_ = true;
  bool signed_bytes_ = true;
};

/// Fails if an 8-bit image is past PixelSpec::highest_mean.
void check_bytes(std::span<const std::uint8_t> image, const PixelSpec& spec,
                 const std::string& name);

/// How the numbers of images in memory become floats for a model with that spec. Empty if they can
/// stay as they are.
std::optional<PixelScale> rescaling_of(const ImageView& view, const PixelSpec& spec,
                                       const std::string& name);

}  // namespace convlet
