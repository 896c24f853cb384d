#include "app/samples/picture.h"

#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "app/samples/resample.h"
#include "data/image_view.h"
#include "data/pixel_types.h"

namespace convlet {
namespace {

/// Adding this before truncating to a Value rounds to the nearest one.
template <class Value>
constexpr float rounding = std::is_integral_v<Value> ? 0.5F : 0.0F;

/// The luma of ITU-R BT.601, as in Pillow.
template <class Value>
Value luma(const Value* rgb) {
  if constexpr (std::is_integral_v<Value>)
    return static_cast<Value>((299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000);
  else
    return 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2];
}

template <class Value>
void warp_values(std::span<const Value> from, ImageShape shape, const Warp& how, Value* next) {
  const TensorType type = image_type(shape);
  const auto sin = static_cast<float>(how.scale * std::sin(how.degrees * std::numbers::pi / 180));
  const auto cos = static_cast<float>(how.scale * std::cos(how.degrees * std::numbers::pi / 180));
  const auto last_x = static_cast<float>(type.w - 1);
  const auto last_y = static_cast<float>(type.h - 1);
  const auto centre_x = static_cast<float>(last_x / 2 + how.x);
  const auto centre_y = static_cast<float>(last_y / 2 + how.y);
  const float direction = how.mirror ? -1 : 1;
  // A row's source positions are found in a loop of their own, which the compiler can vectorize.
  struct Source {
    int left, top;
    float across, down;
  };
  std::vector<Source> row(type.w);
  for (int y = 0; y < type.h; ++y) {
    const float dy = static_cast<float>(y) - last_y / 2;
    for (int x = 0; x < type.w; ++x) {
      const float dx = direction * (static_cast<float>(x) - last_x / 2);
      const float from_x = std::min(std::max(centre_x + dx * cos - dy * sin, 0.0F), last_x);
      const float from_y = std::min(std::max(centre_y + dx * sin + dy * cos, 0.0F), last_y);
      const int left = static_cast<int>(from_x), top = static_cast<int>(from_y);
      row[x] = {left, top, from_x - static_cast<float>(left), from_y - static_cast<float>(top)};
    }
    for (const auto [left, top, across, down] : row) {
      const int right = left + 1 < type.w ? type.c : 0;
      const int below = top + 1 < type.h ? type.w * type.c : 0;
      const bool is_on_a_pixel = across == 0 && down == 0;
      const Value* p = &from[type.index(0, top, left, 0)];
      for (int c = 0; c < type.c; ++c, ++p) {
        if (is_on_a_pixel || (p[0] == p[right] && p[0] == p[below] && p[0] == p[below + right])) {
          *next++ = *p;
          continue;
        }
        const float upper = p[0] + across * (p[right] - p[0]);
        const float lower = p[below] + across * (p[below + right] - p[below]);
        const float rounded = upper + down * (lower - upper) + rounding<Value>;
        *next++ = static_cast<Value>(rounded);
      }
    }
  }
}

template <class Value>
Value blend(Value value, Value opacity, Value background) {
  constexpr Value white = white_pixel<Value>;
  if constexpr (std::is_integral_v<Value>)
    return static_cast<Value>(
        (1U * value * opacity + 1U * background * (white - opacity) + white / 2) / white);
  else
    return value * opacity + background * (white - opacity);
}

template <class Value>
bool is_white_on_nothing(std::span<Value> values, std::size_t channels) {
  constexpr Value white = white_pixel<Value>;
  bool some_ink = false;
  bool some_clear = false;
  for (std::size_t i = 0; i < values.size(); i += channels) {
    const Value opacity = values[i + channels - 1];
    (opacity > white / 2 ? some_ink : some_clear) = true;
    for (std::size_t c = 0; c + 1 < channels; ++c)
      if (blend(values[i + c], opacity, white) < 0.94 * white) return false;
  }
  return some_ink && some_clear;
}

}  // namespace

void remove_opacity(Picture& picture) {
  const std::size_t channels = picture.shape.channels--;
  with_values(picture.dtype, picture.pixels, [&]<class Value>(std::span<Value> values) {
    const Value background = is_white_on_nothing(values, channels) ? 0 : white_pixel<Value>;
    Value* next = values.data();
    for (std::size_t i = 0; i < values.size(); i += channels) {
      const Value opacity = values[i + channels - 1];
      for (std::size_t c = 0; c + 1 < channels; ++c)
        *next++ = blend(values[i + c], opacity, background);
    }
  });
  picture.pixels.resize(picture.pixels.size() / channels * (channels - 1));
}

void change_type(Picture& picture, DType dtype, std::optional<double> white) {
  if (picture.dtype == dtype) return;
  const double factor = white.value_or(white_of(dtype)) / white_of(picture.dtype);
  Picture changed = Picture::black(picture.shape, dtype);
  with_values(picture.dtype, picture.pixels, [&](auto from) {
    with_values(dtype, changed.pixels, [&]<class Value>(std::span<Value> to) {
      for (std::size_t i = 0; i < to.size(); ++i) to[i] = nearest_pixel<Value>(from[i] * factor);
    });
  });
  picture = std::move(changed);
}

void invert(Picture& picture) {
  with_values(picture.dtype, picture.pixels, []<class Value>(std::span<Value> values) {
    for (Value& value : values) value = white_pixel<Value> - value;
  });
}

void interleave_channels(Picture& picture) {
  Pixels interleaved;
  pixels_of({picture.pixels.data(), pixel_type_of(picture.dtype), 1, picture.shape, true}, 0, 1,
            interleaved);
  if (!interleaved.empty()) picture.pixels = std::move(interleaved);
}

void turn_upright(Picture& picture, int orientation) {
  if (orientation < 2 || orientation > 8) return;
  TensorType from = image_type(picture.shape);
  from.c *= static_cast<int>(bytes_of(picture.dtype));  // pixels move whole, byte by byte
  const auto [transposed, right_to_left, bottom_up] = Turn(orientation);
  if (transposed) std::swap(picture.shape.height, picture.shape.width);
  const TensorType to{1, picture.shape.height, picture.shape.width, from.c};
  Pixels turned(picture.pixels.size());
  for (int y = 0; y < from.h; ++y)
    for (int x = 0; x < from.w; ++x) {
      const int row = bottom_up ? from.h - 1 - y : y;
      const int column = right_to_left ? from.w - 1 - x : x;
      const int place = transposed ? to.index(0, x, y, 0) : to.index(0, y, x, 0);
      for (int c = 0; c < from.c; ++c)
        turned[place + c] = picture.pixels[from.index(0, row, column, c)];
    }
  picture.pixels = std::move(turned);
}

bool is_grey(const Picture& picture) {
  if (picture.shape.channels != 3) return picture.shape.channels == 1;
  return with_values(picture.dtype, picture.pixels, [](auto values) {
    for (std::size_t i = 0; i < values.size(); i += 3)
      if (values[i] != values[i + 1] || values[i] != values[i + 2]) return false;
    return true;
  });
}

void change_channels(Picture& picture, int channels) {
  if (picture.shape.channels == channels) return;
  Picture changed =
      Picture::black({channels, picture.shape.height, picture.shape.width}, picture.dtype);
  with_values(picture.dtype, picture.pixels, [&]<class Value>(std::span<Value> from) {
    const std::span to = values_in<Value>(changed.pixels);
    for (std::size_t i = 0; i < to.size(); ++i)
      to[i] = channels == 3 ? from[i / 3] : luma(&from[3 * i]);
  });
  picture = std::move(changed);
}

void convert(Picture& picture, ImageShape shape, Resize resize, Resample resample) {
  if (shape.channels == 1) change_channels(picture, 1);
  if (picture.shape.height != shape.height || picture.shape.width != shape.width) {
    Resampler resampler(picture.shape, picture.dtype,
                        {shape.height, shape.width, resize, resample});
    const std::size_t row_bytes = picture.pixels.size() / picture.shape.height;
    for (std::size_t at = 0; at < picture.pixels.size(); at += row_bytes)
      resampler.add_row(std::span(picture.pixels).subspan(at, row_bytes));
    picture = resampler.take();
  }
  change_channels(picture, shape.channels);
}

void warp(std::span<const std::uint8_t> from, ImageShape shape, const Warp& how,
          std::span<std::uint8_t> to, DType dtype) {
  with_values(dtype, to, [&]<class Value>(std::span<Value> values) {
    warp_values(values_in<Value>(from), shape, how, values.data());
  });
}

Picture displayable(Picture picture) {
  const int stored = picture.shape.channels;
  const int shown = stored < 3 ? 1 : 3;
  if (picture.dtype == DType::u8 && shown == stored) return picture;
  change_type(picture, DType::f32);
  const std::span all = values_in<float>(picture.pixels);
  std::vector<float> values;
  for (std::size_t i = 0; i < all.size(); i += stored)
    values.insert(values.end(), &all[i], &all[i] + shown);

  // A few hot or dead pixels must not decide the stretch.
  std::vector<float> sorted = values;
  std::ranges::sort(sorted);
  double low = sorted[sorted.size() / 200];
  double high = sorted[sorted.size() - 1 - sorted.size() / 200];
  if (low == high) low = sorted.front(), high = sorted.back();
  if (low == high || (low >= 0 && high <= 1 && high - low > 0.25)) low = 0, high = 1;
  Picture result = Picture::black({shown, picture.shape.height, picture.shape.width});
  std::ranges::transform(values, result.pixels.begin(), [&](float value) {
    return nearest_pixel<std::uint8_t>(255 * (value - low) / (high - low));
  });
  return result;
}

Picture thumbnail(Picture picture, int side) {
  const auto [channels, height, width] = picture.shape;
  const int shrink = divide_up(std::max(height, width), side);
  convert(picture, {channels, divide_up(height, shrink), divide_up(width, shrink)},
          Resize::stretch);
  return picture;
}

Picture contact_sheet(const std::vector<std::vector<Picture>>& rows) {
  constexpr int gap = 2;
  const std::vector<Picture>& longest =
      *std::ranges::max_element(rows, {}, &std::vector<Picture>::size);
  const TensorType cell = image_type(longest[0].shape);
  const TensorType sheet{1, static_cast<int>(rows.size()) * (cell.h + gap) + gap,
                         static_cast<int>(longest.size()) * (cell.w + gap) + gap, cell.c};
  Pixels pixels(sheet.size(), 128);
  for (int row = 0; row < std::ssize(rows); ++row)
    for (int column = 0; column < std::ssize(rows[row]); ++column)
      for (int y = 0; y < cell.h; ++y)
        std::copy_n(&rows[row][column].pixels[cell.index(0, y, 0, 0)], cell.w * cell.c,
                    &pixels[sheet.index(0, row * (cell.h + gap) + gap + y,
                                        column * (cell.w + gap) + gap, 0)]);
  return {{sheet.c, sheet.h, sheet.w}, std::move(pixels)};
}

namespace {
void keep_encoded(void* to, void* bytes, int size) {
  static_cast<std::string*>(to)->append(static_cast<char*>(bytes), size);
}
}  // namespace

std::string encode_png(const Picture& picture) {
  std::string png;
  stbi_write_png_to_func(keep_encoded, &png, picture.shape.width, picture.shape.height,
                         picture.shape.channels, picture.pixels.data(), 0);
  return png;
}

std::string encode_jpeg(const Picture& picture) {
  std::string jpeg;
  stbi_write_jpg_to_func(keep_encoded, &jpeg, picture.shape.width, picture.shape.height,
                         picture.shape.channels, picture.pixels.data(), 85);
  return jpeg;
}

ArrayView array_of(const ImageView& view) {
  const auto count = static_cast<std::int64_t>(view.count);
  const auto [c, h, w] = view.shape;
  using Sizes = std::vector<std::int64_t>;
  return {view.pixels, view.type == PixelType::float32 ? 'f' : 'u',
          static_cast<int>(bytes_of(dtype_of(view.type))),
          is_flat(view)         ? Sizes{count, c}
          : view.channels_first ? Sizes{count, c, h, w}
                                : Sizes{count, h, w, c},
          view.channels_first};
}

Picture picture_of(const ImageView& view, std::size_t index) {
  Pixels scratch;
  const std::span pixels = pixels_of(view, index, 1, scratch);
  return {view.shape, {pixels.begin(), pixels.end()}, dtype_of(view.type)};
}

}  // namespace convlet
