// A data set that is open already, in the form that a model wants.
#include <algorithm>

#include "data/collector.h"
#include "data/dataset_impl.h"
#include "data/survey.h"

namespace convlet {
namespace {

LabelledImages converted(const LabelledImages& from, const std::string& name,
                         Collector& collector) {
  const Images& images = from.images;
  collector.expect(name, images.shape(), images.count());
  for (int i = 0; i < images.count(); ++i)
    collector.add({images.shape(), images[i], images.dtype()});
  return {collector.take(), from.labels, from.values, from.names};
}

}  // namespace

bool Dataset::is_read_as(const DatasetOptions& options) const {
  const Impl& data = impl();
  if (options.on_photos || options.shape.value_or(data.shape) != data.shape ||
      options.invert != data.inverted)
    return false;
  if (!data.can_reopen) return true;
  const auto is_unlabelled = [](const LabelledImages& split) {
    return split.images.count() > 0 && split.labels.empty();
  };
  if (options.need_labels && std::ranges::any_of(data.splits, is_unlabelled)) return false;
  // Only image files are taken for drawings.
  const bool has_files = std::ranges::any_of(
      data.splits, [](const LabelledImages& split) { return !split.names.empty(); });
  return options.resize == data.resize &&
         (options.glyphs.has_value() == data.in_glyph_frame || !has_files) &&
         (!options.pixel_type ||
          (options.pixel_type == pixel_type() && options.number_scale == data.number_scale));
}

Dataset Dataset::read_as(const DatasetOptions& options) const {
  if (is_read_as(options)) return *this;
  const Impl& data = impl();
  if (data.can_reopen) return open(data.name, options);

  DatasetOptions wanted = options;
  if (const auto on_photos = std::exchange(wanted.on_photos, {}))
    if (const auto photos = find_photos(data)) on_photos(*photos, wanted);
  if (is_read_as(wanted)) return *this;
  auto result = std::make_shared<Impl>(Impl{data.name, wanted.shape.value_or(data.shape),
                                            data.classes, wanted.resize, wanted.invert});
  wanted.shape = result->shape;
  wanted.invert = wanted.invert != data.inverted;
  wanted.pixel_type.reset();
  Collector collector(wanted);
  for (const Split split : all_splits)
    if (data[split].images.count() > 0)
      (*result)[split] = converted(data[split], data.name, collector);
  result->target_width = data.target_width;
  result->description = data.description;
  result->number_scale = data.number_scale;
  return Dataset(std::move(result));
}

}  // namespace convlet
