#include "app/datasets/load/mask_survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using Uses = MaskSurvey::Uses;

constexpr std::size_t max_classes = ignored_pixel;
constexpr std::size_t max_values = 100'000;

[[noreturn]] void fail_not_classes(const std::string& mask, std::size_t values) {
  fail(
      "the masks, such as {}, hold {} or more values, which do not look like up to {} classes; "
      "save masks as PNG, and resize them only with the nearest neighbour. Instances and "
      "continuous values are not supported",
      mask, values, max_classes);
}

Uses uses_in(const Mask& mask) {
  Uses uses;
  std::vector<float> row(mask.width), above(mask.width, NAN);
  for (int y = 0; y < mask.height; ++y, row.swap(above)) {
    mask.read_row(y, row);
    MaskSurvey::Use* use = nullptr;
    for (std::size_t x = 0; x < row.size(); ++x) {
      const float value = row[x], left = x > 0 ? row[x - 1] : NAN;
      if (use == nullptr || value != left) use = &uses[value];
      const float step = std::abs(value - left) + std::abs(value - above[x]);
      ++use->pixels;
      use->solid += step == 0 ? 1 : 0;
      use->smooth += 16 * step <= value ? 1 : 0;
    }
    if (uses.size() > max_values) fail_not_classes(mask.name, uses.size());
  }
  return uses;
}

/// If the masks are black and one other value, with blurred edges, returns that value. Blur adds
/// values that cover few pixels and, unlike classes, form no flat regions.
std::optional<int> blurred_foreground(const Uses& uses, bool is_jpeg) {
  const float high = uses.rbegin()->first;
  const bool has_fractions =
      std::ranges::any_of(uses, [](const auto& one) { return one.first != std::floor(one.first); });
  // A PNG copy of a JPEG of the best quality has only 0, 1, 254 and 255.
  const bool may_be_slight = is_jpeg || (uses.contains(254) && uses.contains(255));
  if (!has_fractions && (uses.size() < (may_be_slight ? 3 : 5) || high < 64)) return std::nullopt;
  if (std::next(uses.rbegin()) == uses.rend() || std::next(uses.rbegin())->first < high / 2)
    return std::nullopt;
  const auto commonest = std::max_element(
      uses.upper_bound(high / 2), uses.end(),
      [](const auto& a, const auto& b) { return a.second.pixels < b.second.pixels; });
  if (high < 0.5 || high > 65535) return std::nullopt;
  const float top = high < 1.5                   ? 1
                    : high >= 250 && high <= 255 ? 255
                                                 : std::round(commonest->first);
  std::size_t all = 0, far_off = 0, between = 0, solid = 0;
  std::map<long, MaskSurvey::Use> shades;
  for (const auto& [value, use] : uses) {
    const float distance = std::min(std::abs(value), std::abs(value - top)) / top;
    all += use.pixels;
    if (distance > 0.125) far_off += use.pixels;
    if (distance > 0.02) between += use.pixels, solid += use.solid;
    if (distance < 0.2) continue;
    MaskSurvey::Use& shade = shades[std::lround(16 * value / top)];
    shade.pixels += use.pixels, shade.smooth += use.smooth;
  }
  // A shade of grey that forms flat regions is a third class, and not blur.
  for (const auto& [level, shade] : shades)
    if (shade.smooth > 20 && 5 * shade.smooth > shade.pixels) return std::nullopt;
  return 3 * far_off < all && 4 * solid <= between ? std::optional(static_cast<int>(top))
                                                   : std::nullopt;
}

/// Fails if the values are those of a photo, or of several classes with blurred edges.
void check_are_classes(const Uses& uses) {
  const auto& [high, last] = *uses.rbegin();
  const std::size_t thin = std::ranges::count_if(
      uses, [](const auto& one) { return 5 * one.second.solid < one.second.pixels; });
  if (uses.size() > max_classes || (high >= 128 && thin > 8 && 2 * thin > uses.size()))
    fail_not_classes(last.mask, uses.size());
  for (const auto& [value, use] : uses)
    if (value != std::floor(value) || std::abs(value) > 0xFFFFFF)
      fail(
          "the mask {} holds about {:.3g}, which is no class number; give masks of small whole "
          "numbers",
          use.mask, value);
}

}  // namespace

void MaskSurvey::add(const Mask& mask) {
  const Uses uses = uses_in(mask);
  for (const auto& [value, use] : uses) {
    const int colour = mask.colour_of(value);
    for (Use* total : {&by_value_[value], &by_colour_[static_cast<float>(colour)]}) {
      if (total->pixels == 0) total->mask = mask.name;
      total->pixels += use.pixels, total->solid += use.solid, total->smooth += use.smooth;
    }
    if (mask.kind == MaskKind::palette &&
        colour_of_index_.emplace(value, colour).first->second != colour)
      palettes_differ_ = true;
  }
  if (by_value_.size() > max_values) fail_not_classes(mask.name, by_value_.size());
  kinds_.insert(mask.kind);
  if (mask.palette.size() > palette_.size()) palette_ = mask.palette;
  const std::size_t above_0 = uses.size() - uses.count(0);
  if (uses.contains(255) && above_0 > 1) has_255_beside_a_class_ = true;
  counts_up_to_.insert(
      uses.rbegin()->first == static_cast<float>(above_0) ? static_cast<int>(above_0) : -1);
  if (const std::string name = lower_case(mask.name);
      name.ends_with(".jpg") || name.ends_with(".jpeg"))
    jpeg_ = mask.name;
}

// Indices mean something only if all palettes agree. A program that compresses PNGs gives each file
// its own, and then only the colours do.
MaskKind MaskSurvey::kind() const {
  if (kinds_ == std::set{MaskKind::numbers}) return MaskKind::numbers;
  const bool all_grey = std::ranges::all_of(
      by_colour_, [](const auto& one) { return is_grey(static_cast<int>(one.first)); });
  if (!kinds_.contains(MaskKind::colours) && !palettes_differ_ && (kinds_.size() == 1 || !all_grey))
    return MaskKind::palette;
  return all_grey ? MaskKind::numbers : MaskKind::colours;
}

/// By convention, 255 or one negative number beside class numbers marks unlabelled pixels.
std::optional<int> MaskSurvey::unlabelled_value(const Uses& uses,
                                                const Collector& collector) const {
  if (uses.size() < 3) return std::nullopt;
  const bool is_negative = uses.begin()->first < 0 && std::next(uses.begin())->first >= 0;
  const auto& [value, use] = is_negative ? *uses.begin() : *uses.rbegin();
  const auto& [highest_class, other] = *std::next(uses.rbegin());
  const bool are_numbered = highest_class < std::max(32.0, 2.0 * static_cast<double>(uses.size()));
  if (is_negative ? value < -0xFFFF : value != 255 || !are_numbered) return std::nullopt;
  if (!is_negative && !has_255_beside_a_class_ && uses.size() == 3 && uses.contains(0))
    fail(ErrorKind::option,
         "the mask {} holds 255 where {} holds {}, and no mask has both; if they mean one class, "
         "save all masks alike, and if 255 marks unlabelled pixels, add {}",
         use.mask, other.mask, highest_class, option("ignore_value", "255"));
  collector.warn(fmt::format(
      "{} in the masks is taken to mark unlabelled pixels, which count for nothing; {} confirms "
      "that. To train it as a class, ignore a value that no mask has instead",
      value, option("ignore_value", fmt::format("{}", value))));
  return static_cast<int>(value);
}

std::optional<MaskSpec> MaskSurvey::as_black_and_white() const {
  if (kinds_ != std::set{MaskKind::numbers} || by_value_.size() < 2) return std::nullopt;
  const std::optional<int> blurred = blurred_foreground(by_value_, !jpeg_.empty());
  const float top = blurred ? static_cast<float>(*blurred) : by_value_.rbegin()->first;
  if ((top != 1 && top != 255) || (!blurred && (by_value_.size() > 2 || !by_value_.contains(0))))
    return std::nullopt;
  return MaskSpec{.values = {0, static_cast<int>(top)}, .is_blurred = blurred.has_value()};
}

void MaskSurvey::check_can_round_by(const MaskSpec& spec) const {
  if (!spec.is_blurred || kinds_ != std::set{MaskKind::numbers}) return;
  Uses uses = by_value_;
  if (spec.ignored) uses.erase(static_cast<float>(*spec.ignored));
  if (uses.empty()) return;
  if (const auto& [high, use] = *uses.rbegin(); high > 0 && 2 * high < spec.values[1])
    fail(
        "the masks, such as {}, hold values up to {}, but the classes are those of {}; save them "
        "like the training masks",
        use.mask, high, describe(spec));
}

MaskSpec MaskSurvey::decide(std::size_t classes, std::optional<int> ignored,
                            const Collector& collector) const {
  MaskSpec spec{.kind = kind(), .ignored = ignored};
  Uses uses = spec.kind == MaskKind::colours ? by_colour_ : by_value_;
  if (spec.kind == MaskKind::numbers && kinds_ != std::set{MaskKind::numbers}) {
    uses.clear();
    for (const auto& [colour, use] : by_colour_) uses[colour / grey_step] = use;
  }
  if (spec.kind == MaskKind::palette) {
    spec.palette = palette_;
    for (const auto& [index, colour] : colour_of_index_)
      if (colour >= 0) spec.palette.at(static_cast<std::size_t>(index)) = colour;
  }
  const std::string example = uses.begin()->second.mask;
  if (spec.ignored) uses.erase(static_cast<float>(ignored_value(spec).value_or(0)));
  if (uses.empty())
    fail(ErrorKind::option, "every pixel of the masks, such as {}, is ignored; change {}", example,
         option("ignore_value"));

  if (const auto top = spec.kind == MaskKind::numbers ? blurred_foreground(uses, !jpeg_.empty())
                                                      : std::nullopt) {
    spec.is_blurred = true;
    uses = {{0.0F, {}}, {static_cast<float>(*top), {}}};
  } else if (!jpeg_.empty() && uses.size() > 2) {
    fail(
        "the mask {} is a JPEG, which blurs classes into {} values; save masks of several classes, "
        "or of class numbers, as PNG from their source",
        jpeg_, uses.size());
  }
  check_are_classes(uses);
  if (!spec.ignored && spec.kind != MaskKind::colours) {
    spec.ignored = unlabelled_value(uses, collector);
    if (spec.ignored) uses.erase(static_cast<float>(*spec.ignored));
  }
  if (classes == 0 && *counts_up_to_.begin() >= 0 && counts_up_to_.size() >= 5)
    fail(
        "the masks, such as {}, seem to number their objects from 1, and instances are not "
        "supported; give all objects of a class one value. If these are classes, name them with {}",
        uses.rbegin()->second.mask, option("class_names"));

  for (const auto& [value, use] : uses) spec.values.push_back(static_cast<int>(value));
  // Named classes may be missing from the masks, if the values count from 0.
  if (classes > spec.values.size() && classes <= max_classes && spec.kind != MaskKind::colours &&
      spec.values.front() >= 0 && std::cmp_less(spec.values.back(), classes)) {
    spec.values.resize(classes);
    std::iota(spec.values.begin(), spec.values.end(), 0);
  }
  if (spec.values.size() < 2)
    fail("the masks, such as {}, hold only the value {}; give masks of at least two classes",
         example, name_of_mask_value(uses.begin()->first, spec.kind));
  return spec;
}

}  // namespace convlet
