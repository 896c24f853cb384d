#include <algorithm>
#include <cmath>

#include "data/inputs.h"
#include "runtime/system/fail.h"
#include "training/inference.h"
#include "uncertainty/pass_statistics.h"

namespace convlet {
namespace {

void check_options(const Model::Impl& model, const PredictOptions& options) {
  if (options.mc_samples < 0) fail("the number of MC samples cannot be {}", options.mc_samples);
  if (options.mc_samples > 0) model.require_dropout();
}

/// Calls visit(index, prediction) for each image in order.
void predict_each(const Model::Impl& model, const Feed& feed, const PredictOptions& options,
                  OpenDevice& device, const std::function<void(int, Prediction)>& visit) {
  const int passes = std::max(options.mc_samples, 1);
  const std::size_t classes = model.classes.size();
  std::vector<PassStatistics> batch;
  run_passes(model, feed, options, device, [&](int image, int pass, std::span<const float> rows) {
    if (pass == 0) batch.assign(rows.size() / classes, PassStatistics(classes));
    for (std::size_t i = 0; i < batch.size(); ++i) batch[i].add(rows.subspan(i * classes, classes));
    if (pass < passes - 1) return;
    for (const PassStatistics& statistics : batch) {
      Prediction prediction = statistics.summary();
      if (!std::isfinite(prediction.confidence))
        fail(
            "the model's output for image {} is not finite; its weights, or the "
            "pixels, are too large",
            image);
      visit(image++, std::move(prediction));
    }
  });
}

PredictResult predict_all(const Model::Impl& model, const Feed& feed,
                          const PredictOptions& options) {
  OpenDevice open = open_device(options.device);
  PredictResult result{open.info, std::vector<Prediction>(feed.count)};
  predict_each(model, feed, options, open, [&](int image, Prediction prediction) {
    result.predictions[image] = std::move(prediction);
  });
  return result;
}

Split chosen_split(const Dataset& data, const PredictOptions& options) {
  return options.split.value_or(
      *std::ranges::find_if(splits_to_judge_on, [&](Split split) { return data.size(split) > 0; }));
}

/// If the model was trained on this very data, its splits are as that training saw them.
Selection select(const Model& model, const Dataset& dataset, const PredictOptions& options) {
  const Dataset::Impl& data = dataset.impl();
  check_shape(data.name, data.shape, model.shape());
  const Split split = chosen_split(dataset, options);
  const std::optional<HoldOut>& held = model.impl().hold_out;

  Selection selection = Selection::all(data[split]);
  if (options.split && split != Split::test && dataset.size(Split::validation) == 0 && held &&
      held->data_checksum == checksum(data[Split::train].images)) {
    TrainingSplit parts = hold_out(data[Split::train], held->share, held->seed);
    selection = std::move(split == Split::train ? parts.training : parts.validation);
  }
  if (selection.size() == 0)
    fail("{} has no {} split{}; choose another", data.name,
         split_names.at(static_cast<std::size_t>(split)),
         split == Split::validation ? ", and this model's training held none out of it" : "");
  return selection;
}

}  // namespace

PredictResult Model::predict(const Tensor& images, const PredictOptions& options) const {
  check_options(*impl_, options);
  TensorType wanted = impl_->architecture.image;
  wanted.n = images.shape().empty() ? 0 : static_cast<int>(images.shape()[0]);
  if (images.shape() != wanted.dimensions())
    fail("the model takes a tensor of Nx{}, not {}", shape().to_string(),
         to_string(images.shape()));
  if (!std::ranges::all_of(images.values(), [](float pixel) { return std::isfinite(pixel); }))
    fail("the images hold a value that is not finite; give pixels from 0 to 1");
  return predict_all(*impl_, Feed::of(images, impl_->architecture.image), options);
}

PredictResult Model::predict(const Dataset& data, const PredictOptions& options) const {
  check_options(*impl_, options);
  const Selection images = select(*this, data, options);
  return predict_all(*impl_, Feed::of(images), options);
}

PredictResult Model::predict_files(const std::vector<std::string>& inputs,
                                   const PredictOptions& options) const {
  check_options(*impl_, options);
  NamedImages named = read_inputs(inputs, shape(), options.split);
  PredictResult result = predict_all(*impl_, Feed::of(named.images), options);
  for (std::size_t i = 0; i < named.names.size(); ++i)
    result.predictions[i].input = std::move(named.names[i]);
  return result;
}

Evaluation Model::evaluate(const Dataset& data, const PredictOptions& options) const {
  check_options(*impl_, options);
  const Selection images = select(*this, data, options);
  const std::vector<int> class_of =
      match_classes(data.classes(), classes(), data.impl().name, "the model");
  OpenDevice open = open_device(options.device);

  const auto measure = [&](int mc_samples) {
    PredictOptions passes = options;
    passes.mc_samples = mc_samples;
    Score score;
    predict_each(*impl_, Feed::of(images), passes, open,
                 [&](int image, const Prediction& prediction) {
                   score.add(prediction.probabilities, class_of[images.label(image)]);
                 });
    return score.metrics();
  };
  const Metrics single_pass = measure(0);
  return {open.info, chosen_split(data, options), images.indices.size(),
          options.mc_samples > 0 ? measure(options.mc_samples) : single_pass, single_pass};
}

}  // namespace convlet
