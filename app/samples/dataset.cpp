#include <algorithm>

#include "app/samples/dataset_impl.h"
#include "app/samples/glyphs.h"
#include "app/samples/selection.h"
#include "app/samples/statistics.h"
#include "app/samples/table_inputs.h"
#include "data/pixel_types.h"
#include "runtime/system/fail.h"

namespace convlet {

ObjectiveKind Dataset::objective() const { return impl_->objective; }
const std::vector<std::string>& Dataset::classes() const {
  return impl_->targets.class_names(objective());
}
const std::vector<std::string>& Dataset::target_names() const {
  static const std::vector<std::string> none;
  return impl_->keeps_whole_images() ? none : impl_->targets.column_names(objective());
}
const TableSpec& Dataset::table() const { return impl_->table; }
ImageShape Dataset::shape() const { return impl_->shape; }
std::size_t Dataset::size(Split split) const { return impl()[split].images.count(); }
std::vector<int> Dataset::labels(Split split) const { return impl()[split].labels; }
const std::vector<SkippedFile>& Dataset::skipped() const { return impl_->skipped; }
const std::string& Dataset::description() const { return impl_->description; }
const std::vector<std::string>& Dataset::files() const { return impl_->files; }
PixelType Dataset::pixel_type() const { return pixel_type_of(impl_->dtype()); }

std::optional<GlyphFrame> Dataset::glyph_frame() const {
  if (impl_->keeps_whole_images()) return std::nullopt;
  return glyph_frame_of(impl_->first_split().images);
}

DataSpec Dataset::spec() const {
  const Impl& data = impl();
  return {data.files.empty() && data.layout != "idx" ? "" : data.name,
          data.layout,
          data.objective,
          classes(),
          data.shape,
          data.resize,
          data.inverted,
          data.pixels,
          data.image_column,
          data.table,
          data.grouping,
          data.resample,
          data.masks};
}

void Dataset::Impl::restore_numbers(std::span<float> values) const {
  if (pixels.scale == NumberScale::signed_pixels)
    for (float& value : values) value = 2 * value - 1;
  const std::vector<double> offsets = input_offsets(table);
  for (std::size_t i = 0; i < values.size() && is_table(); ++i)
    values[i] = static_cast<float>(values[i] + offsets[i % offsets.size()]);
}

Dataset::Impl Dataset::Impl::empty_like() const {
  Impl empty{name, shape, targets, resize, inverted, {}, {}, objective, table, description};
  empty.resample = resample;
  empty.was_resized = was_resized;
  empty.pixels = pixels;
  empty.layout = layout;
  empty.photos = photos;
  empty.grouping = grouping;
  empty.by = by;
  empty.masks = masks;
  empty.grouped_by_array = grouped_by_array;
  return empty;
}

std::size_t Dataset::Impl::place_of(Split split) {
  if (split == Split::all)
    fail_option("split", "this takes one split at a time; choose train, validation or test");
  return static_cast<std::size_t>(split);
}

std::string Dataset::Impl::sample_name(Split split, int index) const {
  const LabelledImages& from = (*this)[split];
  if (!from.names.empty()) return from.names[index];
  return fmt::format("{}[{}]", name, from.details.rows.empty() ? index : from.details.rows[index]);
}

std::vector<std::string> Dataset::groups(Split split) const {
  return impl()[split].details.groups.name_of_each();
}

const std::vector<std::string>& Dataset::image_files(Split split) const {
  return impl()[split].names;
}

const LabelledImages& Dataset::Impl::first_split() const {
  for (const LabelledImages& split : splits)
    if (split.images.count() > 0) return split;
  return splits[0];
}

DType Dataset::Impl::dtype() const { return first_split().images.dtype(); }

bool Dataset::Impl::needs_normalizing() const {
  if (dtype() == DType::u8) return false;
  if (is_table()) return true;
  const auto [means, deviations] = normalization_of(first_split());
  return std::ranges::any_of(means, [](float mean) { return mean < 0 || mean > 1; }) ||
         std::ranges::any_of(deviations, [](float spread) { return spread < 0.1 || spread > 1; });
}

Tensor Dataset::targets(Split split) const {
  const std::vector<float>& values = impl()[split].values;
  if (values.empty() || impl_->keeps_whole_images()) return {};
  return {{impl()[split].images.count(), impl_->target_width()}, values};
}

bool Dataset::streams() const {
  return std::ranges::any_of(impl_->splits, [](const LabelledImages& split) {
    return split.images.on_disk() || split.whole.on_disk();
  });
}

Tensor Dataset::images(Split split, std::size_t first, std::size_t count) const {
  if (first > size(split) || count > size(split) - first)
    fail("{} has {} images in that split, so {} from number {} on are too many", impl_->name,
         size(split), count, first);
  const Pictures& whole = impl()[split].whole;
  const bool is_whole = whole.count() > 0 && count > 0;
  const ImageShape common = is_whole ? whole.shape_of(static_cast<int>(first)) : shape();
  for (int i = static_cast<int>(first); is_whole && std::cmp_less(i, first + count); ++i)
    if (whole.shape_of(i) != common)
      fail("the images of {} differ in size, as {} and {} do; take them one at a time", impl_->name,
           common.to_string(), whole.shape_of(i).to_string());
  const TensorType type = image_type(common);
  std::vector<float> scaled(type.size());
  std::vector<float> values(count * scaled.size());
  for (std::size_t i = 0; i < count; ++i) {
    const Pixels pixels =
        is_whole ? whole[static_cast<int>(first + i)].pixels : impl()[split].images[first + i];
    with_values(impl_->dtype(), pixels, [&]<class Value>(std::span<const Value> stored) {
      std::ranges::transform(stored, scaled.begin(), [](Value pixel) {
        return static_cast<float>(pixel) / white_pixel<Value>;
      });
    });
    to_channels_first(type, scaled.data(), &values[i * scaled.size()]);
  }
  impl_->restore_numbers(values);
  return {{static_cast<std::int64_t>(count), type.c, type.h, type.w}, std::move(values)};
}

Tensor Dataset::image(Split split, std::size_t index) const {
  const Tensor one = images(split, index, 1);
  return {{one.shape().begin() + 1, one.shape().end()}, {one.values().begin(), one.values().end()}};
}

bool Dataset::has_masks(Split split) const { return impl()[split].masks.count() > 0; }

Tensor Dataset::mask(Split split, std::size_t index) const {
  const Pictures& masks = impl()[split].masks;
  if (std::cmp_greater_equal(index, masks.count()))
    fail("{} has {} masks in that split, so there is no number {}", impl_->name, masks.count(),
         index);
  const Picture classes = masks[static_cast<int>(index)];
  std::vector<float> values(classes.pixels.begin(), classes.pixels.end());
  std::ranges::replace(values, float{ignored_pixel}, -1.0F);
  return {{classes.shape.height, classes.shape.width}, std::move(values)};
}

Dataset Dataset::subset(Split split, std::span<const std::size_t> indices) const {
  if (indices.empty()) fail("a subset of {} cannot be empty; give at least one index", impl_->name);
  auto data = std::make_shared<Impl>(impl_->empty_like());
  data->name = data->description = "a subset of " + impl_->name;
  data->files = impl_->files;
  const LabelledImages& from = impl()[split];
  LabelledImages& to = (*data)[Split::train];
  Selection chosen{&from};
  for (const std::size_t index : indices) {
    if (index >= size(split))
      fail("{} has {} images in that split, so there is no number {}", impl_->name, size(split),
           index);
    chosen.indices.push_back(static_cast<int>(index));
    if (!from.names.empty()) to.names.push_back(from.names[index]);
  }
  to.images = Images(from.images.shape(), SIZE_MAX, impl_->dtype());
  append_copies(chosen, to);
  data->asked_grouping = impl_->asked_grouping;
  data->in_glyph_frame = impl_->in_glyph_frame;
  if (const auto& photos = impl_->photos) data->photos = {indices.size(), photos->side};
  data->reopen =
      [reopen = impl_->reopen, split, places = std::vector(indices.begin(), indices.end())](
          const DatasetOptions& options) { return reopen(options).subset(split, places); };
  return Dataset(std::move(data));
}

}  // namespace convlet
