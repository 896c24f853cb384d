#include "app/samples/drawing.h"

#include <array>
#include <cmath>
#include <numbers>

#include "app/samples/glyphs.h"
#include "data/pixel_types.h"

namespace convlet {
namespace {

constexpr float least_ink = 0.3F;  // as a share of the strongest ink

/// It reorders the values.
float quantile(std::vector<float>& values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// Models unevenly lit paper as a smooth surface. The fit starts from the median, and is repeated
/// on the pixels closest to the surface, which excludes the ink.
class Paper {
 public:
  Paper(const Picture& picture, int channel) : type_(image_type(picture.shape)) {
    std::vector<std::pair<Terms, float>> samples;
    for (int y = 0; y < type_.h; y += divide_up(type_.h, 40))
      for (int x = 0; x < type_.w; x += divide_up(type_.w, 40))
        samples.emplace_back(terms(y, x), picture.pixels[type_.index(0, y, x, channel)]);
    const auto miss = [&](const auto& sample) { return sample.second - level(sample.first); };
    // A thick pen can cover half of the picture, but not of its margin.
    const auto usual_miss = [&] {
      std::vector<float> misses;
      for (const auto& sample : samples)
        if (misses.empty() || std::max(std::abs(sample.first[1]), std::abs(sample.first[2])) > 0.8F)
          misses.push_back(std::abs(miss(sample)));
      return quantile(misses, 0.5);
    };
    factors_[0] = usual_miss();

    for (int round = 0; round < 40; ++round) {
      const float limit = 2.5F * usual_miss() + 1;
      for (std::size_t term = 0; term < factors_.size(); ++term) {  // coordinate descent
        float slope = 0;
        float curvature = 1;
        for (const auto& sample : samples)
          if (const float error = miss(sample); std::abs(error) < limit) {
            slope += error * sample.first[term];
            curvature += sample.first[term] * sample.first[term];
          }
        factors_[term] += slope / curvature;
      }
      if (limit == 1) break;  // a canvas of one colour
    }
  }

  float at(int y, int x) const { return level(terms(y, x)); }

 private:
  using Terms = std::array<float, 6>;

  Terms terms(int y, int x) const {
    const float u = (2.0F * x + 1) / type_.w - 1;
    const float v = (2.0F * y + 1) / type_.h - 1;
    return {1, u, v, u * v, u * u - 1 / 3.0F, v * v - 1 / 3.0F};
  }
  float level(const Terms& at) const {
    float sum = 0;
    for (std::size_t i = 0; i < at.size(); ++i) sum += at[i] * factors_[i];
    return sum;
  }

  TensorType type_;
  Terms factors_{};
};

/// Each pixel's largest difference from the paper in any channel.
Ink ink_on_paper(const Picture& picture) {
  const TensorType type = image_type(picture.shape);
  Ink ink{type.h, type.w};
  for (int c = 0; c < type.c; ++c) {
    const Paper paper(picture, c);
    for (int y = 0; y < type.h; ++y)
      for (int x = 0; x < type.w; ++x)
        ink.at(y, x) = std::max(
            ink.at(y, x), std::abs(picture.pixels[type.index(0, y, x, c)] - paper.at(y, x)) / 255);
  }
  return ink;
}

/// A maximum or minimum filter with radius `reach` (dilation or erosion).
Ink spread(Ink levels, int reach, const auto& choose) {
  for (const bool upright : {false, true}) {
    const Ink before = levels;
    for (int y = 0; y < levels.height; ++y)
      for (int x = 0; x < levels.width; ++x)
        for (int step = -reach; step <= reach; ++step)
          levels.at(y, x) = choose(
              levels.at(y, x), upright ? before.at(std::clamp(y + step, 0, levels.height - 1), x)
                                       : before.at(y, std::clamp(x + step, 0, levels.width - 1)));
  }
  return levels;
}

/// For dark ink on light paper with the hard edge of a shadow. A morphological closing fills in the
/// strokes and leaves that edge where it is.
Ink ink_on_shaded_paper(Picture picture) {
  convert(picture, {1, picture.shape.height, picture.shape.width}, Resize::stretch);
  Ink ink{
      picture.shape.height, picture.shape.width, {picture.pixels.begin(), picture.pixels.end()}};
  constexpr float dimmest_paper = 48;
  if (std::vector<float> levels = ink.values; quantile(levels, 0.3) < dimmest_paper)
    return {ink.height, ink.width};
  const int reach = std::max(ink.height, ink.width) / 20 + 1;
  const Ink paper = spread(spread(ink, reach, std::ranges::max), reach, std::ranges::min);
  // A shadow dims ink and paper alike.
  for (std::size_t i = 0; i < ink.values.size(); ++i)
    ink.values[i] = (paper.values[i] - ink.values[i]) / std::max(paper.values[i], dimmest_paper);
  return ink;
}

/// Takes away thin lines that run from edge to edge: a notebook's rules, or a window's border.
void remove_rules(Ink& ink, bool upright) {
  const int lines = upright ? ink.width : ink.height;
  const int length = upright ? ink.height : ink.width;
  const auto at = [&](int line, int i) -> float& {
    return upright ? ink.at(i, line) : ink.at(line, i);
  };
  std::vector<float> rules(lines);
  std::vector<float> along(length);
  for (int line = 0; line < lines; ++line) {
    for (int i = 0; i < length; ++i) along[i] = at(line, i);
    if (quantile(along, 0.05) > 0.04) rules[line] = quantile(along, 0.5);
  }
  for (int first = 0, end = 0; first < lines; first = end + 1) {
    for (end = first; end < lines && rules[end] > 0;) ++end;
    if (end - first > lines / 40 + 1) continue;  // that is a stroke
    for (int line = first; line < end; ++line)
      for (int i = 0; i < length; ++i)
        if (at(line, i) < 1.25F * rules[line] + 0.02F) at(line, i) = 0;
  }
}

/// A connected component of ink.
struct Blot {
  std::vector<int> pixels;
  int top, bottom, left, right;  // inclusive
  float mass = 0;

  int size() const { return std::max(bottom - top, right - left) + 1; }
  int gap_to(const Blot& other) const {
    return std::max(
        {top - other.bottom, other.top - bottom, left - other.right, other.left - right});
  }
};

std::vector<Blot> blots_in(const Ink& ink, float threshold) {
  std::vector<Blot> blots;
  std::vector<bool> seen(ink.values.size());
  for (int start = 0; start < std::ssize(seen); ++start) {
    if (seen[start] || ink.values[start] < threshold) continue;
    Blot& blot = blots.emplace_back(Blot{{start}, ink.height, 0, ink.width, 0});
    seen[start] = true;
    for (std::size_t next = 0; next < blot.pixels.size(); ++next) {
      const int y = blot.pixels[next] / ink.width;
      const int x = blot.pixels[next] % ink.width;
      blot.mass += ink.at(y, x);
      blot.top = std::min(blot.top, y), blot.bottom = std::max(blot.bottom, y);
      blot.left = std::min(blot.left, x), blot.right = std::max(blot.right, x);
      for (int v = std::max(y - 1, 0); v <= std::min(y + 1, ink.height - 1); ++v)
        for (int u = std::max(x - 1, 0); u <= std::min(x + 1, ink.width - 1); ++u)
          if (const int place = v * ink.width + u; !seen[place] && ink.values[place] >= threshold) {
            seen[place] = true;
            blot.pixels.push_back(place);
          }
    }
  }
  return blots;
}

bool hugs_edge(const Blot& blot, const Ink& ink) {
  const auto on_edge = std::ranges::count_if(blot.pixels, [&](int place) {
    const int y = place / ink.width;
    const int x = place % ink.width;
    return y == 0 || x == 0 || y == ink.height - 1 || x == ink.width - 1;
  });
  return 2 * on_edge > blot.size();
}

/// The heaviest blot and the strokes near it, without specks, shadows or the edge of the table.
std::vector<Blot> glyph_among(std::vector<Blot> blots, const Ink& ink) {
  const int least_size = std::max(6, std::min(ink.height, ink.width) / 8);
  if (std::ranges::any_of(
          blots, [&](const Blot& one) { return one.size() >= least_size && !hugs_edge(one, ink); }))
    std::erase_if(blots, [&](const Blot& blot) { return hugs_edge(blot, ink); });

  std::ranges::stable_sort(blots, std::greater{}, &Blot::mass);
  const float least_mass = blots[0].mass / 25;
  std::erase_if(blots, [&](const Blot& blot) { return blot.mass < least_mass; });
  Blot box = blots[0];
  for (auto end = blots.begin() + 1;; ++end) {
    const auto near = std::find_if(
        end, blots.end(), [&](const Blot& blot) { return 2 * blot.gap_to(box) < box.size(); });
    if (near == blots.end()) return {blots.begin(), end};
    box.top = std::min(box.top, near->top), box.bottom = std::max(box.bottom, near->bottom);
    box.left = std::min(box.left, near->left), box.right = std::max(box.right, near->right);
    std::iter_swap(end, near);
  }
}

/// The glyph alone, with full ink in its strokes and a margin to grow into.
struct Cutout {
  Ink ink;
  int top, bottom, left, right;  // in the picture, inclusive
  bool meets_edge;               // true if any large blot touches the picture's edge
};

std::optional<Cutout> cut_out(Ink ink) {
  // A drawing that is cropped to its ink has strokes from edge to edge, but thicker ones.
  if (std::min(ink.height, ink.width) >= 64)
    for (const bool upright : {false, true}) remove_rules(ink, upright);
  std::vector<float> values = ink.values;
  const float grain = 2 * quantile(values, 0.2);  // a canvas in a window may be most of the picture
  const float peak = std::ranges::max(values);
  if (peak < std::max(0.05F, 8 * grain)) return std::nullopt;
  const std::vector<Blot> all = blots_in(ink, std::max(least_ink * peak, 4 * grain));
  const std::vector<Blot> blots = glyph_among(all, ink);

  values.clear();
  int top = ink.height, bottom = 0, left = ink.width, right = 0;
  for (const Blot& blot : blots) {
    for (const int place : blot.pixels) values.push_back(ink.values[place]);
    top = std::min(top, blot.top), bottom = std::max(bottom, blot.bottom);
    left = std::min(left, blot.left), right = std::max(right, blot.right);
  }
  const int size = std::max(bottom - top, right - left) + 1;
  if (size < 5) return std::nullopt;
  const float full = quantile(values, 0.6);
  const int margin = size / 8 + 2;
  Ink glyph{bottom - top + 1 + 2 * margin, right - left + 1 + 2 * margin};
  for (const Blot& blot : blots)
    for (const int place : blot.pixels)
      glyph.at(place / ink.width - top + margin, place % ink.width - left + margin) =
          std::min(1.0F, ink.values[place] / full);
  const bool meets_edge = std::ranges::any_of(all, [&](const Blot& blot) {
    return hugs_edge(blot, ink) && 20 * blot.pixels.size() > ink.values.size();
  });
  return Cutout{std::move(glyph), top, bottom, left, right, meets_edge};
}

/// Crops to the box, less a margin of 5% on each side.
Picture inside(const Picture& picture, const Cutout& box) {
  const TensorType type = image_type(picture.shape);
  const int inset = std::min(box.bottom - box.top, box.right - box.left) / 20;
  Picture part{{type.c, box.bottom - box.top + 1 - 2 * inset, box.right - box.left + 1 - 2 * inset},
               {}};
  for (int y = box.top + inset; y <= box.bottom - inset; ++y)
    std::copy_n(&picture.pixels[type.index(0, y, box.left + inset, 0)], part.shape.width * type.c,
                std::back_inserter(part.pixels));
  return part;
}

bool is_apart(const std::optional<Cutout>& found, const Picture& picture) {
  return found && found->top > 0 && found->left > 0 && found->bottom + 1 < picture.shape.height &&
         found->right + 1 < picture.shape.width;
}

std::optional<Cutout> find_glyph(const Picture& picture, int canvases = 2) {
  std::optional<Cutout> found = cut_out(ink_on_paper(picture));
  if (!found || found->meets_edge) {
    std::optional<Cutout> shaded = cut_out(ink_on_shaded_paper(picture));
    return is_apart(shaded, picture) ? shaded : found;
  }
  // A large solid box is not a glyph. It is a canvas in a window, or a sheet on a table.
  const int height = found->bottom - found->top + 1;
  const int width = found->right - found->left + 1;
  if (canvases > 0 &&
      3 * std::min(height, width) > std::min(picture.shape.height, picture.shape.width) &&
      InkShape(found->ink).mass > 0.7 * height * width)
    if (std::optional<Cutout> inner = find_glyph(inside(picture, *found), canvases - 1))
      return inner;
  return found;
}

/// Widens the strokes by `radius` on each side, using a distance transform.
void thicken(Ink& ink, float radius) {
  Ink distance = ink;
  for (float& value : distance.values) value = value > 0 ? 1 - value : 1e6F;
  for (const int step : {1, -1})
    for (int y = step > 0 ? 1 : ink.height - 2; y > 0 && y < ink.height - 1; y += step)
      for (int x = step > 0 ? 1 : ink.width - 2; x > 0 && x < ink.width - 1; x += step)
        distance.at(y, x) =
            std::min({distance.at(y, x), distance.at(y, x - step) + 1, distance.at(y - step, x) + 1,
                      std::min(distance.at(y - step, x - 1), distance.at(y - step, x + 1)) +
                          std::numbers::sqrt2_v<float>});
  for (std::size_t i = 0; i < ink.values.size(); ++i)
    ink.values[i] = std::clamp(radius + 1 - distance.values[i], 0.0F, 1.0F);
}

/// Crops the ink to its bounding box, and scales the longer side to `size`.
Ink scaled_to(const Ink& ink, double size) {
  const InkShape box(ink);
  Picture picture = Picture::black({1, box.bottom - box.top, box.right - box.left}, DType::f32);
  float* to = values_in<float>(picture.pixels).data();
  for (int y = box.top; y < box.bottom; ++y)
    for (int x = box.left; x < box.right; ++x) *to++ = ink.at(y, x);
  const auto scaled = [&](int side) {
    return std::max(1, static_cast<int>(std::lround(side * size / box.size())));
  };
  Ink result{scaled(picture.shape.height), scaled(picture.shape.width)};
  convert(picture, {1, result.height, result.width}, Resize::stretch);
  std::ranges::copy(values_in<float>(picture.pixels), result.values.begin());
  return result;
}

}  // namespace

std::optional<Picture> centre_drawing(Picture picture, const GlyphFrame& frame, ImageShape shape) {
  change_type(picture, DType::u8);
  const auto [channels, height, width] = picture.shape;
  if (const double shrink = 1.0 * drawing_side / std::max(height, width); shrink < 1)
    convert(picture,
            {channels, static_cast<int>(std::ceil(height * shrink)),
             static_cast<int>(std::ceil(width * shrink))},
            Resize::stretch);
  std::optional<Cutout> cutout = find_glyph(picture);
  if (!cutout) return std::nullopt;
  Ink& glyph = cutout->ink;

  // Widening the strokes also makes the glyph larger by as much.
  const InkShape drawn(glyph);
  const double share = std::min(frame.stroke / frame.size, 0.2);
  if (const double more = (share * drawn.size() - drawn.stroke) / (1 - share); more > 0)
    thicken(glyph, static_cast<float>(more / 2));

  const Ink small = scaled_to(glyph, frame.size);
  const InkShape found(small);
  if (found.mass == 0) return std::nullopt;
  const auto corner = [](double offset, int room) {
    return std::clamp(static_cast<int>(std::lround(offset)), 0, std::max(room, 0));
  };
  const int top = corner(frame.y - found.y(frame.by_mass), shape.height - small.height);
  const int left = corner(frame.x - found.x(frame.by_mass), shape.width - small.width);
  Picture result = Picture::black({1, shape.height, shape.width});
  for (int y = 0; y < std::min(small.height, shape.height); ++y)
    for (int x = 0; x < std::min(small.width, shape.width); ++x)
      result.pixels[(top + y) * shape.width + left + x] =
          nearest_pixel<std::uint8_t>(255 * small.at(y, x) / found.peak);
  if (frame.dark_ink) invert(result);
  convert(result, shape, Resize::stretch);
  return result;
}

}  // namespace convlet
