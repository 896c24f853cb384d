// A data set that is open already, in the form that a model wants.
#include <algorithm>

#include "app/datasets/load/collector.h"
#include "app/datasets/load/groups.h"
#include "app/datasets/load/survey.h"
#include "app/datasets/load/targets.h"
#include "data/dataset_impl.h"
#include "data/pixel_types.h"
#include "data/table_layout.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

LabelledImages converted(const LabelledImages& from, const std::string& name,
                         Collector& collector) {
  const Images& images = from.images;
  collector.expect(name, images.shape(), images.count());
  for (int i = 0; i < images.count(); ++i)
    collector.add({images.shape(), images[i], images.dtype()});
  return {collector.take(), from.labels, from.values, from.names, {}, from.details};
}

/// Missing numbers get those of the model's training rows.
LabelledImages refilled(const LabelledImages& from, const TableLayout& layout) {
  Pixels bytes(from.images.count() * from.images.image_bytes());
  from.images.read(0, bytes);
  const std::span rows = values_in<float>(bytes);
  for (const std::size_t place : from.filled) rows[place] = NAN;
  LabelledImages to{from.images.empty_like(),   from.labels, from.values, {},
                    fill_missing(rows, layout), from.details};
  to.images.append(bytes);
  return to;
}

/// Whole numbers that were taken for classes may be a quantity after all, and classes may be
/// labels.
void change_objective(Dataset::Impl& data, Collector& collector) {
  const Source source{data.name};
  const bool had_classes = data.objective == ObjectiveKind::classification;
  data.objective = collector.objective.value_or(data.objective);
  if (!had_classes) return;
  Labels labels;
  labels.names = data.classes.names;
  if (data.objective == ObjectiveKind::regression) data.classes = {numbered_targets(1)};
  for (LabelledImages& split : data.splits) {
    labels.of_image = std::exchange(split.labels, {});
    split.values = target_values(source, labels, data.classes.names, collector);
  }
}

/// In memory, classes can become targets and labels can become numbers, but not the other way.
bool wants_other_objective(const Dataset::Impl& data, const DatasetOptions& options) {
  const ObjectiveKind wanted = options.objective.value_or(data.objective);
  const bool can_change = data.can_reopen || data.objective == ObjectiveKind::classification ||
                          wanted == ObjectiveKind::regression;
  return !data.classes.names.empty() && wanted != data.objective && can_change;
}

bool wants_other_table(const Dataset::Impl& data, const DatasetOptions& options) {
  const auto has_gaps = [](const LabelledImages& split) { return !split.filled.empty(); };
  return !options.table.inputs.empty() && options.table.inputs != data.table.inputs &&
         (data.can_reopen || (std::ranges::any_of(data.splits, has_gaps) &&
                              have_same_inputs(data.table, options.table)));
}

}  // namespace

bool Dataset::is_read_as(const DatasetOptions& options) const {
  const Impl& data = impl();
  if ((options.on_photos && !data.is_table()) || options.shape.value_or(data.shape) != data.shape ||
      options.invert != data.inverted || wants_other_objective(data, options) ||
      wants_other_table(data, options))
    return false;
  if (!has_groups_as_asked(data, options)) return false;
  if (!data.can_reopen) return true;
  if (!options.target.empty() && options.target != data.table.targets) return false;
  const auto is_unlabelled = [](const LabelledImages& split) {
    return split.images.count() > 0 && !split.has_answers();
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
  if (!has_groups_as_asked(data, options))
    fail(ErrorKind::option,
         "{} has no columns or file names for {}; give its groups with its arrays", data.name,
         option(options.group.empty() ? "group_pattern" : "group"));

  DatasetOptions wanted = options;
  if (const auto on_photos = std::exchange(wanted.on_photos, {}))
    if (const auto photos = find_photos(data)) on_photos(*photos, wanted);
  if (is_read_as(wanted)) return *this;
  auto result = std::make_shared<Impl>(data.empty_like());
  wanted.shape = result->shape = wanted.shape.value_or(data.shape);
  result->resize = wanted.resize;
  result->inverted = wanted.invert;
  wanted.invert = wanted.invert != data.inverted;
  wanted.pixel_type.reset();
  if (have_same_inputs(data.table, wanted.table)) result->table.inputs = wanted.table.inputs;
  Collector collector(wanted);
  for (const Split split : all_splits)
    if (data[split].images.count() > 0)
      (*result)[split] = data.is_table() && result->shape == data.shape
                             ? refilled(data[split], result->table)
                             : converted(data[split], data.name, collector);
  if (result->shape != data.shape) result->table = {};
  if (wants_other_objective(data, options)) change_objective(*result, collector);
  return Dataset(std::move(result));
}

}  // namespace convlet
