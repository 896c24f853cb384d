// From the public classes to the values that the rest of the library works on.
#pragma once

#include "app/inference/sampler.h"
#include "convlet/model.h"

namespace convlet {

struct ModelAccess {
  static ModelState& state(const Model& model) { return *model.state_; }
  static Model wrap(ModelState state) { return Model(std::move(state)); }
};

inline ModelState& state_of(Model& model) { return ModelAccess::state(model); }
inline const ModelState& state_of(const Model& model) { return ModelAccess::state(model); }

/// A table or image files that were opened without the model's spec are read again by it, if that
/// could change a sample. So is data that was opened without the column `by`.
inline Dataset read_for(const Model& model, const Dataset& data,
                        const std::function<void(const std::string&)>& on_warning,
                        const std::string& by = {}) {
  const ModelState& state = state_of(model);
  const auto read_alike = [](ColumnSpec column, const ColumnSpec& of_model) {
    column.range = of_model.range;
    return column == of_model;
  };
  const bool has_other_columns =
      state.is_table() && data.impl().is_table() &&
      !std::ranges::equal(data.table().inputs, state.preparation.table.inputs, read_alike);
  const bool has_other_filter = state.preparation.pixels && data.impl().was_resized &&
                                !data.impl().first_split().names.empty() &&
                                data.impl().resample != state.preparation.resample;
  const bool has_other_masks =
      data.impl().masks && state.architecture.per_pixel &&
      (data.impl().targets.names != state.targets.names ||
       (state.preparation.masks && data.impl().masks->values != state.preparation.masks->values));
  if (!has_other_columns && !has_other_filter && !has_other_masks &&
      (by.empty() || by == data.impl().by))
    return data;
  DatasetOptions reading{
      .need_labels = false, .on_warning = on_warning, .warn_if_unlabelled = false};
  reading.resample = state.preparation.resample;
  if (data.impl().in_glyph_frame) reading.glyphs = state.preparation.glyphs;
  if (has_other_columns) reading.spec.table = state.preparation.table;
  if (has_other_masks) reading.spec = state.data_spec();
  reading.spec.grouping = data.impl().asked_grouping;
  reading.by = by;
  reading.objective = data.objective();
  reading.resize = data.impl().resize;
  reading.invert = data.impl().inverted;
  return data.read_as(reading);
}

inline Ensemble ensemble_of(const Model& model, const PredictOptions& options) {
  Ensemble members{&state_of(model)};
  for (const Model& member : options.ensemble) members.push_back(&state_of(member));
  return members;
}

}  // namespace convlet
