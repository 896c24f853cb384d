#include "app/samples/glyphs.h"

#include <cmath>

#include "app/samples/statistics.h"
#include "data/pixel_types.h"

namespace convlet {
namespace {

constexpr float faintest_ink = 0.1F;

Ink ink_in(const Picture& picture, bool dark_ink) {
  Ink ink{picture.shape.height, picture.shape.width};
  const std::size_t channels = picture.shape.channels;
  with_values(picture.dtype, picture.pixels, [&]<class Value>(std::span<const Value> values) {
    for (std::size_t i = 0; i < ink.values.size(); ++i) {
      float light = 0;
      for (const Value value : values.subspan(i * channels, channels)) light += value;
      light /= static_cast<float>(white_pixel<Value>) * channels;
      ink.values[i] = dark_ink ? 1 - light : light;
    }
  });
  return ink;
}

bool fits(const InkShape& glyph, const GlyphFrame& frame) {
  const double leeway = 0.075 * frame.size;
  return glyph.peak > 0.6 && glyph.size() >= 0.7 * frame.size &&
         glyph.size() <= frame.size + leeway &&
         std::abs(glyph.x(frame.by_mass) - frame.x) <= leeway &&
         std::abs(glyph.y(frame.by_mass) - frame.y) <= leeway;
}

double median_of(const std::vector<InkShape>& glyphs, const auto& figure) {
  std::vector<double> figures(glyphs.size());
  std::ranges::transform(glyphs, figures.begin(), figure);
  std::ranges::sort(figures);
  return figures[figures.size() / 2];
}

}  // namespace

InkShape::InkShape(const Ink& ink) : top(ink.height), left(ink.width) {
  double outline = 0;
  for (int y = 0; y < ink.height; ++y)
    for (int x = 0; x < ink.width; ++x) {
      const float amount = ink.at(y, x);
      const float across = amount - (x > 0 ? ink.at(y, x - 1) : 0);
      const float down = amount - (y > 0 ? ink.at(y - 1, x) : 0);
      if (across != 0 || down != 0) outline += std::sqrt(across * across + down * down);
      if (amount < faintest_ink) continue;
      top = std::min(top, y), bottom = y + 1;
      left = std::min(left, x), right = std::max(right, x + 1);
      mass += amount;
      mass_x += amount * (x + 0.5);
      mass_y += amount * (y + 0.5);
      peak = std::max(peak, amount);
    }
  if (mass == 0) return;
  mass_x /= mass;
  mass_y /= mass;
  stroke = outline > 0 ? 2 * mass / outline : size();  // a stroke has two edges
}

std::optional<GlyphFrame> glyph_frame_of(const Images& images) {
  constexpr int sample_size = 200;
  const ImageShape shape = images.shape();
  const int side = std::min(shape.height, shape.width);
  if (images.count() < 20 || side < 12 || !can_convert(shape.channels, 1)) return std::nullopt;
  const Background background = usual_background(images);
  if (background == Background::mixed) return std::nullopt;

  std::vector<InkShape> glyphs;
  for (int i = 0; i < images.count(); i += divide_up(images.count(), sample_size)) {
    const Picture picture{shape, images[i], images.dtype()};
    if (shape.channels > 1 && !is_grey(picture)) return std::nullopt;
    glyphs.emplace_back(ink_in(picture, background == Background::light));
  }
  const auto frame_by = [&](bool mass) {
    return GlyphFrame{median_of(glyphs, [](const InkShape& glyph) { return glyph.size(); }),
                      median_of(glyphs, [&](const InkShape& glyph) { return glyph.x(mass); }),
                      median_of(glyphs, [&](const InkShape& glyph) { return glyph.y(mass); }),
                      mass,
                      median_of(glyphs, &InkShape::stroke),
                      background == Background::light};
  };
  const auto scatter = [&](const GlyphFrame& frame) {
    double sum = 0;
    for (const InkShape& glyph : glyphs)
      sum += std::hypot(glyph.x(frame.by_mass) - frame.x, glyph.y(frame.by_mass) - frame.y);
    return sum;
  };
  const GlyphFrame by_mass = frame_by(true), by_box = frame_by(false);
  const GlyphFrame frame = scatter(by_box) < scatter(by_mass) ? by_box : by_mass;
  const auto fitting =
      std::ranges::count_if(glyphs, [&](const InkShape& glyph) { return fits(glyph, frame); });
  const bool are_strokes = frame.stroke < frame.size / 4 && frame.size < side;
  return are_strokes && 20 * fitting >= 19 * std::ssize(glyphs) ? std::optional(frame)
                                                                : std::nullopt;
}

bool is_in_range(const GlyphFrame& frame) {
  return std::ranges::all_of(std::array{frame.size, frame.x, frame.y, frame.stroke},
                             [](double length) { return length > 0 && length < 1 << 14; });
}

bool is_in_frame(const Picture& picture, const GlyphFrame& frame) {
  return fits(InkShape(ink_in(picture, frame.dark_ink)), frame);
}

}  // namespace convlet
