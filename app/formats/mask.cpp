#include "app/formats/mask.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "app/samples/pixel_range.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Sets read_row from value(pixel). Fractions are rounded, so that there are few of them to count.
void read_with(Mask& mask, const auto& value) {
  mask.read_row = [value](int row, std::span<float> to) {
    for (std::size_t x = 0; x < to.size(); ++x) {
      const auto number = value(row * to.size() + x);
      to[x] = static_cast<float>(
          std::is_integral_v<decltype(number)> ? number : std::round(number * 256.0) / 256);
    }
  };
}

/// band(pixel, channel) has one channel or three. Three equal channels count as one.
void read_bands(Mask& mask, int channels, const auto& band) {
  const std::size_t area = std::size_t{1} * mask.height * mask.width;
  for (std::size_t i = 0; i < area && channels == 3 && mask.kind != MaskKind::colours; ++i)
    if (band(i, 0) != band(i, 1) || band(i, 0) != band(i, 2)) mask.kind = MaskKind::colours;
  if (mask.kind != MaskKind::colours)
    return read_with(mask, [band](std::size_t i) { return band(i, 0); });
  read_with(mask, [band](std::size_t i) {
    const auto byte = [&](int c) {
      return static_cast<int>(std::clamp<double>(band(i, c), 0, 255));
    };
    return byte(0) << 16 | byte(1) << 8 | byte(2);
  });
}

/// "0, 1, 2", or "0 to 20" for a longer series.
std::string list_values(const MaskSpec& spec) {
  const std::vector<int>& values = spec.values;
  if (spec.kind != MaskKind::colours && values.size() > 3 && std::ranges::is_sorted(values) &&
      values.back() - values.front() + 1 == std::ssize(values))
    return fmt::format("{} to {}", values.front(), values.back());
  return printable(fmt::format("{}", fmt::join(value_names(spec), ", ")), 120);
}

}  // namespace

std::string name_of_mask_value(float value, MaskKind kind) {
  return kind == MaskKind::colours ? fmt::format("#{:06x}", static_cast<int>(value))
                                   : fmt::format("{}", value);
}

std::vector<std::string> value_names(const MaskSpec& spec) {
  std::vector<std::string> names;
  names.reserve(spec.values.size());
  for (const int value : spec.values)
    names.push_back(name_of_mask_value(static_cast<float>(value), spec.kind));
  return names;
}

std::string describe(const MaskSpec& spec) {
  constexpr std::array kinds{"values", "palette indices", "colours"};
  return fmt::format("masks with the {} {}{}{}", kinds.at(static_cast<std::size_t>(spec.kind)),
                     list_values(spec),
                     spec.is_blurred ? ", blurred and rounded to the nearer" : "",
                     spec.ignored ? fmt::format(", and {} ignored", *spec.ignored) : "");
}

int Mask::colour_of(float value) const {
  if (value < 0 || value > 0xFFFFFF || value != std::floor(value)) return -1;
  const int whole = static_cast<int>(value);
  if (kind == MaskKind::palette) return whole < std::ssize(palette) ? palette[whole] : -1;
  return kind == MaskKind::colours ? whole : whole <= 255 ? whole * grey_step : -1;
}

Mask mask_in_file(const std::string& name, Decoded& decoded, bool reads_alpha) {
  Picture& picture = decoded.picture;
  const std::size_t stride = picture.shape.channels;
  const bool has_alpha = decoded.has_alpha;
  const int channels = picture.shape.channels - (has_alpha ? 1 : 0);
  if (decoded.has_more_pages || !can_convert(channels, 3))
    fail(
        "the mask {} has several pages or bands, and volumes are not supported; save each slice as "
        "an image and a mask of its own",
        name);
  Mask mask{name, picture.shape.height, picture.shape.width,
            decoded.palette.empty() ? MaskKind::numbers : MaskKind::palette, decoded.palette};
  if (channels == 3 && picture.dtype == DType::u16) change_type(picture, DType::u8);
  with_values(picture.dtype, picture.pixels, [&]<class Value>(std::span<Value> values) {
    if (has_alpha && reads_alpha)
      return read_with(mask, [=](std::size_t i) { return values[i * stride + channels]; });
    read_bands(mask, channels, [=](std::size_t i, int c) {
      return has_alpha && values[i * stride + channels] == 0 ? Value{} : values[i * stride + c];
    });
  });
  return mask;
}

Mask mask_in_array(const std::string& name, std::span<const double> numbers,
                   std::span<const std::int64_t> sizes, ImageShape image) {
  const auto fits = [&](std::size_t at) {
    return sizes.size() > at + 1 && sizes[at] == image.height && sizes[at + 1] == image.width;
  };
  if (!fits(0) && !fits(1))
    fail("the mask {} has the shape {}, but its image is {}x{}; give each image a mask of its size",
         name, fmt::join(sizes, "x"), image.height, image.width);
  if (!std::ranges::all_of(numbers, is_usable_number))
    fail("the mask {} has a value that is NaN or not finite; give such pixels a number for {}",
         name, option("ignore_value"));
  Mask mask{name, image.height, image.width};
  const std::size_t area = std::size_t{1} * image.height * image.width;
  const int channels = static_cast<int>(numbers.size() / area);
  const auto band = [=, is_planar = !fits(0)](std::size_t i, int c) {
    return numbers[is_planar ? c * area + i : i * channels + c];
  };
  bool is_one_hot = channels > 1, is_grey = channels == 3;
  for (std::size_t i = 0; i < area && channels > 1; ++i) {
    double sum = 0;
    for (int c = 0; c < channels; ++c) sum += band(i, c);
    is_one_hot = is_one_hot && std::abs(sum - 1) < 0.01;
    is_grey = is_grey && band(i, 0) == band(i, 1) && band(i, 0) == band(i, 2);
  }
  if (is_one_hot)
    read_with(mask, [=](std::size_t i) {
      int best = 0;
      for (int c = 1; c < channels; ++c) best = band(i, c) > band(i, best) ? c : best;
      return best;
    });
  else if (channels == 1 || is_grey || (channels == 3 && std::ranges::max(numbers) > 1))
    read_bands(mask, channels, band);
  else
    fail(
        "the mask {} has {} channels that are not one-hot; give each pixel one class, since "
        "overlapping classes, instances and volumes are not supported",
        name, channels);
  return mask;
}

}  // namespace convlet
