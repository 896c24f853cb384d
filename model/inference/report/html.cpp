#include "model/inference/report/html.h"

#include <fmt/core.h>

#include <algorithm>

#include "data/picture.h"

namespace convlet::html {
namespace {

constexpr int longest_side = 96;

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 3) {
    unsigned group = 0;
    for (std::size_t k = i; k < i + 3; ++k)
      group = group << 8 | (k < bytes.size() ? bytes[k] & 0xFF : 0);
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
  const ImageShape shape = images.shape();
  const int shrink = divide_up(std::max(shape.height, shape.width), longest_side);
  Picture picture = displayable(images, index);
  convert(picture,
          {picture.shape.channels, divide_up(shape.height, shrink), divide_up(shape.width, shrink)},
          Resize::stretch);
  return fmt::format(R"(<img src="data:image/png;base64,{0}" alt="{1}" title="{1}">)",
                     base64(encode_png(picture)), escape(description));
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
