#include <algorithm>

#include "app/samples/augment.h"
#include "app/samples/dataset_impl.h"
#include "app/samples/picture.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

constexpr int columns = 12;
constexpr int most_rows = 26;

/// The images for each row: a class's first ones, or with no labels, the next ones.
std::vector<std::vector<int>> rows_of(const LabelledImages& split, int classes) {
  std::vector<std::vector<int>> rows(std::min(most_rows, classes > 0 ? classes : columns));
  for (int i = 0; i < split.images.count(); ++i)
    if (const std::size_t row = split.labels.empty() ? i / columns : split.labels[i];
        row < rows.size() && rows[row].size() < columns)
      rows[row].push_back(i);
  // The first classes may have no images at all.
  if (std::ranges::all_of(rows, &std::vector<int>::empty)) rows[0].push_back(0);
  while (rows.size() > 1 && rows.back().empty()) rows.pop_back();
  return rows;
}

}  // namespace

void Dataset::save_preview(const std::filesystem::path& path, const Augmentation& augmentation,
                           std::uint64_t seed) const {
  check(augmentation);
  if (impl_->is_table()) fail("{} is a table, which has no images to show", impl_->name);
  const LabelledImages& split =
      impl()[*std::ranges::find_if(all_splits, [&](Split one) { return size(one) > 0; })];

  std::vector<std::vector<Picture>> sheet;
  for (const std::vector<int>& row :
       rows_of(split, split.labels.empty() ? 0 : static_cast<int>(classes().size()))) {
    sheet.emplace_back();
    for (const int image : row) {
      Picture whole{shape(), split.images[image], split.images.dtype()};
      augment(whole.pixels, shape(), augmentation, seed, 1, image, whole.dtype);
      sheet.back().push_back(thumbnail(displayable(std::move(whole))));
    }
  }
  replace_file(path, encode_png(contact_sheet(sheet)));
}

}  // namespace convlet
