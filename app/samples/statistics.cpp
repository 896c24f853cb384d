#include "app/samples/statistics.h"

#include <cmath>
#include <numeric>

#include "app/samples/dataset_impl.h"
#include "data/pixel_types.h"

namespace convlet {
namespace {

constexpr double dark = 0.25;
constexpr double light = 0.75;

double edge_brightness(std::span<const std::uint8_t> bytes, ImageShape shape, DType dtype) {
  const TensorType type = image_type(shape);
  double sum = 0;
  with_values(dtype, bytes, [&](auto image) {
    for (int c = 0; c < type.c; ++c) {
      for (int x = 0; x < type.w; ++x)
        sum += image[type.index(0, 0, x, c)] + image[type.index(0, type.h - 1, x, c)];
      for (int y = 0; y < type.h; ++y)
        sum += image[type.index(0, y, 0, c)] + image[type.index(0, y, type.w - 1, c)];
    }
  });
  return sum / (2.0 * white_of(dtype) * type.c * (type.h + type.w));
}

template <class Value>
Normalization normalization_as(const Images& images) {
  // Bytes are summed exactly. Other types are summed as differences from the first pixel, so that
  // the variance stays precise when the mean is large.
  constexpr bool exact = sizeof(Value) == 1;
  using Sum = std::conditional_t<exact, std::uint64_t, double>;
  const std::size_t channels = images.shape().channels;
  std::vector<Sum> origins(channels);
  std::vector<Sum> sums(channels);
  std::vector<Sum> squares(channels);
  images.in_blocks([&](std::size_t offset, std::span<const std::uint8_t> pixels) {
    const std::span values = values_in<Value>(pixels);
    for (std::size_t c = 0; c < channels; ++c) {
      if (!exact && offset == 0) origins[c] = values[c];
      Sum sum = 0;
      Sum square = 0;
      for (std::size_t i = c; i < values.size(); i += channels) {
        const Sum distance = values[i] - origins[c];
        sum += distance;
        square += distance * distance;
      }
      sums[c] += sum;
      squares[c] += square;
    }
  });
  Normalization result = Normalization().for_channels(images.shape().channels);
  const double count = 1.0 * images.count() * images.shape().height * images.shape().width;
  const double least_variance = std::is_integral_v<Value> ? 1e-6 : 1e-60;
  for (std::size_t c = 0; c < channels && count > 0; ++c) {
    const double mean = sums[c] / count;
    const double variance = squares[c] / count - mean * mean;
    result.mean[c] = static_cast<float>((origins[c] + mean) / white_pixel<Value>);
    if (variance > least_variance)
      result.deviation[c] = static_cast<float>(std::sqrt(variance) / white_pixel<Value>);
  }
  return result;
}

}  // namespace

Normalization normalization_of(const Images& images) {
  return with_pixel_type(images.dtype(),
                         [&]<class Value>(Value) { return normalization_as<Value>(images); });
}

Normalization normalization_of(const LabelledImages& split) {
  const Pictures& whole = split.whole;
  if (whole.count() == 0) return normalization_of(split.images);
  Images pixels({split.images.shape().channels, 1, 1}, SIZE_MAX, split.images.dtype());
  for (int i = 0; i < whole.count(); i += divide_up(whole.count(), 100)) {
    const ImageShape shape = whole.shape_of(i);
    const int step = divide_up(shape.height * shape.width, 10'000);
    for (int y = step / 2 % shape.height; y < shape.height; y += step)
      pixels.append(whole.part(i, y, 0, 1, shape.width).pixels);
  }
  return normalization_of(pixels);
}

Background usual_background(const Images& images) {
  double seen = 0;
  double darks = 0;
  double lights = 0;
  for (int i = 0; i < images.count(); i += divide_up(images.count(), 500), ++seen) {
    const double brightness = edge_brightness(images[i], images.shape(), images.dtype());
    if (brightness < 0 || brightness > 1) continue;  // measurements are neither dark nor light
    darks += brightness < dark ? 1 : 0;
    lights += brightness > light ? 1 : 0;
  }
  return darks > 0.9 * seen    ? Background::dark
         : lights > 0.9 * seen ? Background::light
                               : Background::mixed;
}

bool has_opposite_background(std::span<const std::uint8_t> image, ImageShape shape,
                             Background usual, DType dtype) {
  if (usual == Background::mixed) return false;
  // Paper may be any grey, so the border is compared with the whole image, ink included.
  const double edge = edge_brightness(image, shape, dtype);
  const double whole = with_values(dtype, image, [&](auto values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / white_of(dtype) / values.size();
  });
  return usual == Background::dark ? edge > dark && edge >= whole : edge < light && edge <= whole;
}

void blacken_paper(std::span<std::uint8_t> image, ImageShape shape, DType dtype) {
  constexpr double nearly_black = 0.1;
  const double edge = edge_brightness(image, shape, dtype);
  if (edge < nearly_black || has_opposite_background(image, shape, Background::dark, dtype)) return;
  with_values(dtype, image, [&]<class Value>(std::span<Value> values) {
    const double white = white_pixel<Value>;
    const double paper = white * edge;
    const double ink = std::ranges::max(values);
    if (ink < paper + white * 16 / 255) return;
    for (Value& value : values)
      value = nearest_pixel<Value>(white * std::max(0.0, value - paper) / (ink - paper));
  });
}

}  // namespace convlet
