#include "uncertainty/html.h"

#include <fmt/core.h>
#include <stb_image_write.h>

#include <algorithm>

namespace convlet::html {
namespace {

constexpr int longest_side = 96;

std::string base64(std::span<const std::uint8_t> bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 3) {
    unsigned group = 0;
    for (std::size_t k = i; k < i + 3; ++k) group = group << 8 | (k < bytes.size() ? bytes[k] : 0);
    for (std::size_t k = 0; k < 4; ++k)
      text += i + k <= bytes.size() ? digits[group >> (18 - 6 * k) & 63] : '=';
  }
  return text;
}

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string image(const Images& images, std::size_t index, std::string_view description) {
  const TensorType type = image_type(images.shape);
  const int step = divide_up(std::max(type.h, type.w), longest_side);
  const int channels = type.c < 3 ? 1 : 3;
  std::vector<std::uint8_t> pixels;
  for (int y = 0; y < type.h; y += step)
    for (int x = 0; x < type.w; x += step)
      for (int c = 0; c < channels; ++c) pixels.push_back(images[index][type.index(0, y, x, c)]);

  std::string png;
  const auto encode = [](void* to, void* bytes, int size) {
    *static_cast<std::string*>(to) =
        base64({static_cast<std::uint8_t*>(bytes), static_cast<std::size_t>(size)});
  };
  stbi_write_png_to_func(encode, &png, divide_up(type.w, step), divide_up(type.h, step), channels,
                         pixels.data(), 0);
  return fmt::format(R"(<img src="data:image/png;base64,{0}" alt="{1}" title="{1}">)", png,
                     escape(description));
}

std::string figure(std::string_view title, std::string_view plot, std::string_view how_to_read,
                   std::string_view style) {
  return fmt::format("<figure class='{}'><h2>{}</h2>\n{}\n<figcaption>{}</figcaption></figure>\n",
                     style, title, plot, how_to_read);
}

std::string percent(double share, int decimals) {
  return fmt::format("{:.{}f}%", 100 * share, decimals);
}

}  // namespace convlet::html
