#include <algorithm>

#include "data/augment.h"
#include "data/dataset_impl.h"
#include "data/picture.h"

namespace convlet {
namespace {

constexpr int columns = 12;
constexpr int most_rows = 26;
constexpr int gap = 2;
constexpr int longest_side = 128;

/// The images for each row: a class's first ones, or with no labels, the next ones.
std::vector<std::vector<int>> rows_of(const LabelledImages& split, int classes) {
  std::vector<std::vector<int>> rows(std::min(most_rows, classes > 0 ? classes : columns));
  for (int i = 0; i < split.images.count(); ++i)
    if (const std::size_t row = split.labels.empty() ? i / columns : split.labels[i];
        row < rows.size() && rows[row].size() < columns)
      rows[row].push_back(i);
  while (rows.size() > 1 && rows.back().empty()) rows.pop_back();
  return rows;
}

}  // namespace

void Dataset::save_preview(const std::filesystem::path& path, const Augmentation& augmentation,
                           std::uint64_t seed) const {
  check(augmentation);
  const LabelledImages& split =
      impl()[*std::ranges::find_if(all_splits, [&](Split one) { return size(one) > 0; })];
  const std::vector<std::vector<int>> rows = rows_of(split, static_cast<int>(classes().size()));
  const int shrink = divide_up(std::max(shape().height, shape().width), longest_side);
  const ImageShape cell{shape().channels, divide_up(shape().height, shrink),
                        divide_up(shape().width, shrink)};
  const int used = static_cast<int>(std::ranges::max(rows, {}, &std::vector<int>::size).size());

  Picture sheet{{cell.channels, static_cast<int>(rows.size()) * (cell.height + gap) + gap,
                 used * (cell.width + gap) + gap},
                {}};
  const TensorType type = image_type(sheet.shape);
  sheet.pixels.assign(type.size(), 128);
  for (int row = 0; row < std::ssize(rows); ++row)
    for (int column = 0; column < std::ssize(rows[row]); ++column) {
      Picture picture{shape(), split.images[rows[row][column]]};
      augment(picture.pixels, shape(), augmentation, seed, 1, rows[row][column]);
      convert(picture, cell, Resize::stretch);
      for (int y = 0; y < cell.height; ++y)
        std::copy_n(&picture.pixels[image_type(cell).index(0, y, 0, 0)], cell.width * cell.channels,
                    &sheet.pixels[type.index(0, row * (cell.height + gap) + gap + y,
                                             column * (cell.width + gap) + gap, 0)]);
    }
  replace_file(path, encode_png(sheet));
}

}  // namespace convlet
