#include "app/analysis/predict.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/analysis/split_inputs.h"
#include "app/analysis/splits.h"
#include "app/datasets/columns/array_rows.h"
#include "app/report/class_gallery.h"
#include "app/samples/pixel_range.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// Counts the images whose background is the opposite of the training images'.
class BackgroundCheck {
 public:
  explicit BackgroundCheck(const ModelState& model) : model_(model) {}

  void add(const NamedImages& block) {
    for (int i = 0; i < block.images.count() && is_telling(); ++i)
      add({model_.shape(), block.images[i], block.images.dtype()}, block.names[i]);
  }

  /// Checks only the first 100, since each must be copied for it.
  void add(const ImageView& view) {
    for (std::size_t i = 0; i < std::min<std::size_t>(view.count, 100) && is_telling(); ++i)
      add(picture_of(view, i), fmt::format("images[{}]", i));
  }

  void warn_if_many(const PredictOptions& options) const {
    // A large set has a few odd images in any case.
    if (opposite_ > seen_ / 20)
      warn(options, polarity_warning(model_,
                                     opposite_ == 1 ? first_ + " is"
                                                    : fmt::format("{} images, such as {}, are",
                                                                  opposite_, first_),
                                     options));
  }

 private:
  bool is_telling() const { return model_.preparation.background != Background::mixed; }

  void add(const Picture& picture, const std::string& name) {
    ++seen_;
    if (has_opposite_background(picture.pixels, picture.shape, model_.preparation.background,
                                picture.dtype) &&
        opposite_++ == 0)
      first_ = name;
  }

  const ModelState& model_;
  std::size_t seen_ = 0;
  std::size_t opposite_ = 0;
  std::string first_;
};

/// Warns of images whose values are far from those that the model was normalized for.
bool warn_of_range(const ModelState& model, const NamedImages& block,
                   const PredictOptions& options) {
  if (model.is_table() || model.normalization.is_identity() ||
      model.preparation.pixels.value_or(PixelSpec{}).type == PixelType::uint8)
    return false;
  const auto [means, deviations] = model.normalization.for_channels(model.shape().channels);
  const float found = normalization_of(block.images).mean[0];
  if (std::abs(found - means[0]) < 10 * deviations[0]) return false;
  warn(options, fmt::format("images such as {} have a mean brightness of {:.3g}, but the training "
                            "images of {} had {:.3g} ± {:.2g}, so its answers may be wrong; check "
                            "their bit depth and units",
                            block.names[0], found, model.name, means[0], deviations[0]));
  return true;
}

Images with_black_paper(const Images& images) {
  Images result(images.shape(), SIZE_MAX, images.dtype());
  for (int i = 0; i < images.count(); ++i) {
    Pixels image = images[i];
    blacken_paper(image, images.shape(), images.dtype());
    result.append(image);
  }
  return result;
}

/// Without a sink, the predictions stay in memory.
void leave_room_for(std::size_t predictions, Sampler& sampler, const PredictionSink& sink) {
  constexpr std::size_t negligible = 1 << 20;
  const std::size_t bytes = predictions * (sizeof(Prediction) + 16 +
                                           sizeof(float) * sampler.model().architecture.outputs);
  if (!sink && bytes > negligible) sampler.runner().leave_room(bytes);
}

}  // namespace

SampleFeed feed_of(const NamedImages& block) {
  SampleFeed feed = Feed::of(block.images);
  feed.whole = [&block](int i) { return block.whole[i]; };
  feed.name = [&block](int i) { return block.names[i]; };
  return feed;
}

PredictResult predict(Sampler& sampler, const ImageView& images, const PredictionSink& sink) {
  const ModelState& model = sampler.model();
  if (model.architecture.per_pixel) return predict_inputs(sampler, {.images = {images}}, sink);
  leave_room_for(images.count, sampler, sink);
  const Warn tell = [&](const std::string& message) { warn(sampler.options(), message); };
  if (model.is_table() && images.shape.height * images.shape.width == 1)
    return sampler.predict(Feed::of(rows_from_memory(images, model.preparation.table, tell)), sink);
  model.check_images(images);
  const std::optional<PixelSpec> pixels = model.pixel_spec();
  const auto scale = pixels ? rescaling_of(images, *pixels, "the array") : std::nullopt;
  if (!scale) return sampler.predict(Feed::of(images), sink);
  Images rescaled(images.shape, SIZE_MAX, scale->dtype);
  for (std::size_t i = 0; i < images.count; ++i)
    rescaled.append(scale->rescaled(picture_of(images, i)).pixels);
  return sampler.predict(Feed::of(rescaled), sink);
}

PredictResult predict(Sampler& sampler, const Dataset::Impl& data, const PredictionSink& sink) {
  const ModelState& model = sampler.model();
  const std::optional<Split> named = sampler.options().split;
  model.check_shape(data);
  if (data.was_resized) warn(sampler.options(), model.filter_warning());
  Sampler::Job job = sampler.start(sink);
  if (named == Split::train || named == Split::validation) {
    const SplitSamples chosen(model, data, *named);
    leave_room_for(chosen.samples.size(), sampler, sink);
    job.add(chosen.samples.feed(), {}, [&](Prediction& prediction, int position) {
      if (named == Split::validation) chosen.describe(position, prediction);
    });
    return sampler.finish(job);
  }
  if (named == Split::test && data[Split::test].images.count() == 0)
    fail("{} has no test split; choose another", data.name);
  for (const Split split : all_splits)
    if (const Images& images = data[split].images;
        images.count() > 0 && (named == Split::all || split == split_to_judge_on(data))) {
      leave_room_for(images.count(), sampler, sink);
      job.add(Selection::all(data[split]).feed(), {}, [&](Prediction& prediction, int index) {
        if (!data.files.empty()) prediction.input = data.sample_name(split, index);
        prediction.id = data[split].details.ids.name_of(index);
      });
    }
  return sampler.finish(job);
}

void read_for_model(const ModelState& model, const Inputs& inputs, const PredictOptions& options,
                    const std::function<void(NamedImages&)>& visit) {
  DatasetOptions reading = input_options(model, options);
  if (options.invert) reading.invert = options.invert;
  reading.label_column = options.label_column;
  reading.image_column = options.image_column;
  const bool blackens = reading.inverts() && !model.preparation.invert &&
                        model.preparation.background == Background::dark;
  BackgroundCheck backgrounds(model);
  bool any_resized = false, any_out_of_range = false;
  const auto prepare = [&](NamedImages& block) {
    any_resized = any_resized || block.was_resized;
    if (options.on_files_read) options.on_files_read(block.files);
    backgrounds.add(block);
    any_out_of_range = any_out_of_range || warn_of_range(model, block, options);
    if (blackens) block.images = with_black_paper(block.images);
    visit(block);
  };
  if (!inputs.data.empty() || options.split == Split::validation ||
      (options.split == Split::train && model.record.has_hold_out()))
    for_each_block_of_split(model, inputs, reading, options, prepare);
  else
    for_each_input_block(inputs, reading, options.split, prepare);
  if (any_resized) warn(options, model.filter_warning());
  backgrounds.warn_if_many(options);
}

PredictResult predict_inputs(Sampler& sampler, const Inputs& inputs, const PredictionSink& sink) {
  const PredictOptions& options = sampler.options();
  const ModelState& model = sampler.model();
  if (inputs.paths.empty() && inputs.tables.empty() && inputs.data.empty() &&
      !model.architecture.per_pixel && inputs.images.size() == 1 &&
      (inputs.images[0].shape == model.shape() || model.is_table()) &&
      !options.invert.value_or(model.preparation.invert) && !options.report) {
    PredictResult result = predict(sampler, inputs.images[0], sink);
    BackgroundCheck backgrounds(model);
    backgrounds.add(inputs.images[0]);
    backgrounds.warn_if_many(options);
    return result;
  }
  if (options.report)
    model.refuse_if_per_pixel("a gallery by class", fmt::format("use {}, or evaluate with a report",
                                                                option("save_masks")));
  ClassGallery gallery(model, sampler.sampling(sampler.mc_samples()), options.unknown);
  Sampler::Job job = sampler.start(sink);
  // Decoding goes on while the plan is in memory.
  sampler.runner().leave_room(2 * options.device.image_memory().value_or(0));
  read_for_model(model, inputs, options, [&](NamedImages& block) {
    job.add(feed_of(block), block.names, [&](Prediction& prediction, int image) {
      if (!block.ids.empty()) prediction.id = block.ids[image];
      if (!block.labels.empty()) prediction.label = block.labels[image];
      if (!block.groups.empty()) prediction.group = block.groups[image];
      if (options.report) gallery.add(prediction, block.images, image);
    });
  });
  PredictResult result = sampler.finish(job);
  if (options.report) result.report = gallery.page();
  return result;
}

double uncertainty(const Prediction& prediction, Measure measure) {
  switch (measure) {
    case Measure::confidence: return 1 - prediction.confidence;
    case Measure::entropy: return prediction.entropy;
    case Measure::standard_deviation: return prediction.standard_deviation;
    case Measure::mutual_information: return prediction.mutual_information;
    case Measure::variation_ratio: return prediction.variation_ratio;
    case Measure::distance: return prediction.distance;
    case Measure::epistemic_std: {
      double product = 1;  // a geometric mean, so that the order does not depend on the units
      for (const Estimate& estimate : prediction.estimates)
        product *= std::pow(estimate.epistemic_std, 1.0 / prediction.estimates.size());
      return prediction.estimates.empty() ? prediction.standard_deviation : product;
    }
  }
  fail("there is no measure number {}", static_cast<int>(measure));
}

std::vector<std::size_t> most_uncertain(std::span<const Prediction> predictions, Measure measure,
                                        std::size_t count) {
  std::vector<std::size_t> order(predictions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t i) { return uncertainty(predictions[i], measure); });
  order.resize(std::min(count, order.size()));
  return order;
}

}  // namespace convlet
