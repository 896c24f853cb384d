#include <algorithm>

#include "app/samples/augment.h"
#include "app/samples/dataset_impl.h"
#include "app/samples/mask_encoding.h"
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

/// Evenly spaced images, each beside its mask if it has one.
std::vector<std::vector<Picture>> rows_with_masks(const LabelledImages& split,
                                                  const std::optional<MaskSpec>& spec) {
  constexpr int most = 24, per_row = 4, side = 160;
  const int count = std::min(most, split.whole.count());
  std::vector<std::vector<Picture>> rows(divide_up(count, per_row));
  for (int i = 0; i < count; ++i) {
    const int index = static_cast<int>(std::int64_t{i} * split.whole.count() / count);
    Picture image = split.whole[index];
    convert(image, {image.shape.channels, side, side}, Resize::stretch);
    change_channels(rows[i / per_row].emplace_back(displayable(std::move(image))), 3);
    if (split.masks.count() > 0)
      rows[i / per_row].push_back(coloured_mask(split.masks[index], side, side, spec));
  }
  return rows;
}

}  // namespace

void Dataset::save_preview(const std::filesystem::path& path, const Augmentation& augmentation,
                           std::uint64_t seed) const {
  check(augmentation);
  if (impl_->is_table()) fail("{} is a table, which has no images to show", impl_->name);
  const LabelledImages& split =
      impl()[*std::ranges::find_if(all_splits, [&](Split one) { return size(one) > 0; })];
  if (impl_->keeps_whole_images()) {
    if (augmentation != Augmentation{})
      fail_option("augment", "a preview shows images and their masks as they are; leave it out");
    return replace_file(path, encode_png(contact_sheet(rows_with_masks(split, impl_->masks))));
  }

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
