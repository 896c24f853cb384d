#include "model/inference/splits.h"

#include <algorithm>

#include "model/objectives/classification.h"
#include "model/objectives/target_columns.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

bool held_out_of(const ModelState& model, const Dataset::Impl& data) {
  const HoldOut held = model.hold_out.value_or(HoldOut{});
  return held.share > 0 && data[Split::validation].images.count() == 0 &&
         held.data_checksum == data[Split::train].images.checksum();
}

}  // namespace

Split split_to_judge_on(const Dataset::Impl& data) {
  return *std::ranges::find_if(splits_to_judge_on,
                               [&](Split split) { return data[split].images.count() > 0; });
}

Split split_to_calibrate_on(const ModelState& model, const Dataset::Impl& data) {
  return data[Split::validation].images.count() > 0 || held_out_of(model, data)
             ? Split::validation
             : split_to_judge_on(data);
}

Selection select(const ModelState& model, const Dataset::Impl& data, std::optional<Split> named) {
  model.check_shape(data);
  const Split split = named.value_or(split_to_judge_on(data));

  Selection selection = Selection::all(data[split]);
  if (named && split != Split::test && held_out_of(model, data)) {
    const HoldOut held = model.hold_out.value_or(HoldOut{});
    TrainingSplit parts = hold_out(data[Split::train], held.share, held.seed);
    selection = std::move(split == Split::train ? parts.training : parts.validation);
  }
  if (selection.size() == 0)
    fail("{} has no {} split{}; choose another", data.name, name_of(split),
         split == Split::validation
             ? ", and this model's training held none out of exactly these images"
             : "");
  return selection;
}

Answers answers_for(const ModelState& model, const Dataset::Impl& data, const Selection& images) {
  if (!data.classes.names.empty() && !images.from->has_answers())
    fail("that split of {} has no labels; choose another", data.name);
  if (model.kind() != ObjectiveKind::classification)
    return {.values = TargetColumns(model.kind(), model.classes.names, data).rows(images)};
  const std::vector<int> class_of = class_indices(model.classes, data);
  std::vector<int> labels(images.size());
  for (int i = 0; i < images.size(); ++i) labels[i] = class_of[images.label(i)];
  return {std::move(labels)};
}

DatasetOptions input_options(const ModelState& model, const PredictOptions& options) {
  DatasetOptions reading = model.data_options();
  if (!options.centre_drawings) reading.glyphs.reset();
  reading.skip_bad_files = options.skip_bad_files;
  reading.max_memory = options.device.image_memory();
  reading.memory_limit = options.device.memory_limit;
  if (options.device.team == nullptr) reading.should_stop = options.should_stop;
  reading.threads = options.device.threads;
  reading.on_warning = options.on_warning;
  reading.on_progress = options.on_progress;
  return reading;
}

std::string polarity_warning(const ModelState& model, const std::string& subject,
                             const PredictOptions& options) {
  const Preparation& preparation = model.preparation;
  const bool dark = (preparation.background == Background::dark) != preparation.invert;
  const OptionMention flag = option("invert", !preparation.invert);
  if (options.invert.value_or(preparation.invert) != preparation.invert)
    return fmt::format("{} like the training images already; leave out {}", subject, flag);
  return fmt::format("{} {}, but the model was trained on {}; add {}", subject,
                     dark ? "dark on light" : "light on dark",
                     dark ? "light on dark" : "dark on light", flag);
}

bool has_splits(const Dataset::Impl& data) {
  return data[Split::validation].images.count() + data[Split::test].images.count() > 0;
}

std::string describe(const Dataset::Impl& data, Split split) {
  if (split == Split::train && !has_splits(data)) return data.name;
  return fmt::format("the {} split of {}", name_of(split), data.name);
}

}  // namespace convlet
