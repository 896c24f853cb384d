#include "model/inference/splits.h"

#include <algorithm>

#include "model/model_state.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

bool held_out_of(const Model& model, const Dataset& data) {
  const std::optional<HoldOut>& held = model.impl().hold_out;
  return held && held->share > 0 && data.size(Split::validation) == 0 &&
         held->data_checksum == data.impl()[Split::train].images.checksum();
}

}  // namespace

Split split_to_judge_on(const Dataset& data) {
  return *std::ranges::find_if(splits_to_judge_on,
                               [&](Split split) { return data.size(split) > 0; });
}

Split split_to_calibrate_on(const Model& model, const Dataset& data) {
  return data.size(Split::validation) > 0 || held_out_of(model, data) ? Split::validation
                                                                      : split_to_judge_on(data);
}

Selection select(const Model& model, const Dataset& data, std::optional<Split> named) {
  model.impl().check_shape(data.impl());
  const Split split = named.value_or(split_to_judge_on(data));

  Selection selection = Selection::all(data.impl()[split]);
  if (named && split != Split::test && held_out_of(model, data)) {
    const HoldOut& held = *model.impl().hold_out;
    TrainingSplit parts = hold_out(data.impl()[Split::train], held.share, held.seed);
    selection = std::move(split == Split::train ? parts.training : parts.validation);
  }
  if (selection.size() == 0)
    fail("{} has no {} split{}; choose another", data.impl().name, name_of(split),
         split == Split::validation
             ? ", and this model's training held none out of exactly these images"
             : "");
  return selection;
}

std::vector<int> labels_for(const Model& model, const Dataset& data, const Selection& images) {
  const std::vector<int> class_of = model.impl().class_indices(data.impl());
  if (images.from->labels.empty())
    fail("that split of {} has no labels; choose another", data.impl().name);
  std::vector<int> labels(images.size());
  for (int i = 0; i < images.size(); ++i) labels[i] = class_of[images.label(i)];
  return labels;
}

DatasetOptions input_options(const Model& model, const PredictOptions& options) {
  DatasetOptions reading = model.data_options();
  reading.skip_bad_files = options.skip_bad_files;
  reading.max_memory = options.device.image_memory();
  reading.threads = options.device.threads;
  reading.on_warning = options.on_warning;
  reading.on_progress = options.on_progress;
  return reading;
}

std::string polarity_warning(const Model& model, const std::string& subject,
                             const PredictOptions& options) {
  const Preparation& preparation = model.impl().preparation;
  const bool dark = (preparation.background == Background::dark) != preparation.invert;
  const char* flag = preparation.invert ? "--no-invert" : "--invert";
  if (options.invert.value_or(preparation.invert) != preparation.invert)
    return fmt::format("{} like the training images already; leave out {}", subject, flag);
  return fmt::format("{} {}, but the model was trained on {}; add {}", subject,
                     dark ? "dark on light" : "light on dark",
                     dark ? "light on dark" : "dark on light", flag);
}

std::string describe(const Dataset& data, Split split) {
  return fmt::format("the {} split of {}", name_of(split), data.impl().name);
}

}  // namespace convlet
