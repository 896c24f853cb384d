#include "app/datasets/layouts/pixel_values.h"

#include <algorithm>
#include <cmath>

#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// The mean of |row[i] − row[i − lag]|.
double difference_at(std::size_t lag, std::span<const std::vector<double>> rows) {
  double sum = 0, count = 0;
  for (const std::vector<double>& row : rows)
    for (std::size_t i = lag; i < row.size(); ++i)
      if (const double step = std::abs(row[i] - row[i - lag]); std::isfinite(step))
        sum += step, ++count;
  return sum / std::max(count, 1.0);
}

/// Whole numbers from 0 to 255, some of which are bright.
bool could_be_bytes(std::span<const std::vector<double>> rows) {
  double peak = 0;
  for (const std::vector<double>& row : rows)
    for (const double number : row) {
      if (number < 0 || number > 255 || number > std::floor(number)) return false;
      peak = std::max(peak, number);
    }
  return peak > 127;
}

}  // namespace

std::optional<ImageShape> shape_with(int values, std::optional<ImageShape> wanted) {
  if (wanted && values == image_type(*wanted).size()) return wanted;
  for (const int channels : {1, 3})
    if (wanted && values == channels * wanted->height * wanted->width)
      return ImageShape{channels, wanted->height, wanted->width};
  for (const int channels : {1, 3})
    if (const int side = static_cast<int>(std::sqrt(values / channels));
        side > 0 && values == channels * side * side)
      return ImageShape{channels, side, side};
  return std::nullopt;
}

ImageShape shape_of_flat(const std::string& name, int values, const Collector& collector) {
  const std::optional<ImageShape> shape = shape_with(values, collector.spec.shape);
  if (!shape)
    fail(
        "{} has {} pixels in a row, which make no square image; check its columns, or give their "
        "shape with {}",
        name, values, option("shape"));
  if (shape->channels == 3 && shape->height * shape->width > 1)
    collector.warn(
        fmt::format("{} is read as {}, with each pixel's red, green and blue side by side; check "
                    "that with `convlet data --preview`",
                    name, shape->to_string()));
  return *shape;
}

bool rows_are_images(const std::string& name, std::span<const std::vector<double>> rows) {
  constexpr std::size_t rows_to_see = 24, fewest_pixels = 16, fewest_to_judge = 64;
  rows = rows.first(std::min(rows.size(), rows_to_see));
  const int values = static_cast<int>(rows[0].size());
  if (rows[0].size() < fewest_pixels) return false;
  const std::optional<ImageShape> square = shape_with(values, {});
  const bool can_judge = rows[0].size() >= fewest_to_judge;
  bool is_ambiguous = could_be_bytes(rows) && (square || can_judge);
  if (square && can_judge) {
    // In an image, a pixel resembles its right and lower neighbours more than a pixel half a row
    // away.
    const std::size_t next = square->channels, line = next * square->width;
    const std::size_t half = next * (square->width / 2);
    const double far = std::min(difference_at(half, rows), difference_at(line + half, rows));
    const double near = std::max(difference_at(next, rows), difference_at(line, rows));
    if (near < 0.8 * far || (is_ambiguous && far == 0)) return true;
    is_ambiguous = is_ambiguous || near < 0.9 * far;
  }
  if (!is_ambiguous) return false;
  fail(ErrorKind::option,
       "{} has {} numbers in a row, which {}; give {} for images, or {} for a table or a signal",
       name, values,
       square ? "may or may not be pixels" : "look like pixels but make no square image",
       option("shape", square ? square->to_string() : "CxHxW"),
       option("shape", ImageShape{values, 1, 1}.to_string()));
}

}  // namespace convlet
