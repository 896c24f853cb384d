#include "data/picture.h"

#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace convlet {
namespace {

void change_channels(Picture& picture, int channels) {
  if (picture.shape.channels == channels) return;
  const Pixels& from = picture.pixels;
  Pixels to(from.size() / picture.shape.channels * channels);
  for (std::size_t i = 0; i < to.size(); ++i)  // grey is the luma of ITU-R BT.601, as in Pillow
    to[i] = channels == 3
                ? from[i / 3]
                : (299 * from[3 * i] + 587 * from[3 * i + 1] + 114 * from[3 * i + 2] + 500) / 1000;
  picture = {{channels, picture.shape.height, picture.shape.width}, std::move(to)};
}

/// The source pixels that make one pixel along an axis, and how much each counts.
struct Taps {
  int first;
  std::vector<float> weights;
};

/// A triangle that is as wide as two of the larger pixels, over the middle `used` of the source.
std::vector<Taps> taps_along(int source, double used, int size) {
  const double scale = used / size;
  const double reach = std::max(scale, 1.0);
  std::vector<Taps> all(size);
  for (int i = 0; i < size; ++i) {
    const double centre = (source - used) / 2 + (i + 0.5) * scale;
    Taps& taps = all[i];
    taps.first = std::max<int>(0, std::lround(centre - reach));
    float sum = 0;
    for (int k = taps.first; k < std::min<int>(source, std::lround(centre + reach)); ++k)
      sum += taps.weights.emplace_back(1 - std::abs(k + 0.5 - centre) / reach);
    for (float& weight : taps.weights) weight /= sum;
  }
  return all;
}

void resample(Picture& picture, int height, int width, Resize resize) {
  const TensorType from = image_type(picture.shape);
  if (from.h == height && from.w == width) return;
  const double zoom = std::min(1.0 * from.h / height, 1.0 * from.w / width);
  const bool crop = resize == Resize::crop;
  const std::vector<Taps> columns = taps_along(from.w, crop ? zoom * width : from.w, width);

  Pixels to;
  to.reserve(static_cast<std::size_t>(height) * width * from.c);
  std::vector<float> line(static_cast<std::size_t>(from.w) * from.c);
  // Rows first: that is most of the work, and it vectorizes.
  for (const Taps& rows : taps_along(from.h, crop ? zoom * height : from.h, height)) {
    std::ranges::fill(line, 0);
    const std::uint8_t* row = &picture.pixels[rows.first * line.size()];
    for (const float weight : rows.weights)
      for (float& sum : line) sum += weight * static_cast<float>(*row++);
    for (const Taps& taps : columns)
      for (int c = 0; c < from.c; ++c) {
        float sum = 0.5;  // rounds
        for (int k = 0; k < std::ssize(taps.weights); ++k)
          sum += taps.weights[k] * line[(taps.first + k) * from.c + c];
        to.push_back(static_cast<std::uint8_t>(std::min(sum, 255.0F)));
      }
  }
  picture = {{from.c, height, width}, std::move(to)};
}

}  // namespace

void lay_over_white(Picture& picture) {
  const std::size_t channels = picture.shape.channels;
  if (channels % 2 == 1) return;
  Pixels& pixels = picture.pixels;
  std::size_t size = 0;
  for (std::size_t i = 0; i < pixels.size(); i += channels) {
    const int opacity = pixels[i + channels - 1];
    for (std::size_t c = 0; c + 1 < channels; ++c)
      pixels[size++] = (pixels[i + c] * opacity + 255 * (255 - opacity) + 127) / 255;
  }
  pixels.resize(size);
  --picture.shape.channels;
}

void turn_upright(Picture& picture, int orientation) {
  if (orientation < 2 || orientation > 8) return;
  const TensorType from = image_type(picture.shape);
  const bool transposed = orientation >= 5;
  const bool right_to_left = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool bottom_up =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  if (transposed) std::swap(picture.shape.height, picture.shape.width);
  const TensorType to = image_type(picture.shape);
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
  const Pixels& pixels = picture.pixels;
  for (std::size_t i = 0; picture.shape.channels == 3 && i < pixels.size(); i += 3)
    if (pixels[i] != pixels[i + 1] || pixels[i] != pixels[i + 2]) return false;
  return true;
}

void convert(Picture& picture, ImageShape shape, Resize resize) {
  if (shape.channels == 1) change_channels(picture, 1);
  resample(picture, shape.height, shape.width, resize);
  change_channels(picture, shape.channels);
}

void warp(std::span<const std::uint8_t> from, ImageShape shape, const Warp& how,
          std::span<std::uint8_t> to) {
  const TensorType type = image_type(shape);
  const auto sin = static_cast<float>(how.scale * std::sin(how.degrees * std::numbers::pi / 180));
  const auto cos = static_cast<float>(how.scale * std::cos(how.degrees * std::numbers::pi / 180));
  const auto last_x = static_cast<float>(type.w - 1);
  const auto last_y = static_cast<float>(type.h - 1);
  const auto centre_x = static_cast<float>(last_x / 2 + how.x);
  const auto centre_y = static_cast<float>(last_y / 2 + how.y);
  const float direction = how.mirror ? -1 : 1;
  std::uint8_t* next = to.data();
  for (int y = 0; y < type.h; ++y)
    for (int x = 0; x < type.w; ++x) {
      const float dx = direction * (static_cast<float>(x) - last_x / 2);
      const float dy = static_cast<float>(y) - last_y / 2;
      const float from_x = std::clamp(centre_x + dx * cos - dy * sin, 0.0F, last_x);
      const float from_y = std::clamp(centre_y + dx * sin + dy * cos, 0.0F, last_y);
      const int left = static_cast<int>(from_x);
      const int top = static_cast<int>(from_y);
      const float across = from_x - static_cast<float>(left);
      const float down = from_y - static_cast<float>(top);
      const int right = left + 1 < type.w ? type.c : 0;
      const int below = top + 1 < type.h ? type.w * type.c : 0;
      const std::uint8_t* p = &from[type.index(0, top, left, 0)];
      for (int c = 0; c < type.c; ++c, ++p) {
        const float upper = p[0] + across * (p[right] - p[0]);
        const float lower = p[below] + across * (p[below + right] - p[below]);
        const float rounded = upper + down * (lower - upper) + 0.5F;
        *next++ = static_cast<std::uint8_t>(rounded);
      }
    }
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

std::string encode_png(const Picture& picture) {
  std::string png;
  const auto keep = [](void* to, void* bytes, int size) {
    static_cast<std::string*>(to)->append(static_cast<char*>(bytes), size);
  };
  stbi_write_png_to_func(keep, &png, picture.shape.width, picture.shape.height,
                         picture.shape.channels, picture.pixels.data(), 0);
  return png;
}

}  // namespace convlet
