#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/inputs.h"
#include "model/inference/sampler.h"
#include "model/inference/splits.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"

namespace convlet {
namespace {

void warn_of_opposite_background(const Model& model, const NamedImages& inputs,
                                 const PredictOptions& options) {
  const Background usual = model.impl().preparation.background;
  int count = 0;
  int first = 0;
  for (int i = inputs.images.count() - 1; i >= 0 && usual != Background::mixed; --i)
    if (has_opposite_background(inputs.images[i], model.shape(), usual)) ++count, first = i;
  // A large set has a few odd images in any case.
  if (count > inputs.images.count() / 20)
    warn(options, polarity_warning(model,
                                   count == 1 ? inputs.names[first] + " is"
                                              : fmt::format("{} images, such as {}, are", count,
                                                            inputs.names[first]),
                                   options));
}

Images with_black_paper(const Images& images, const PredictOptions& options) {
  Images result(images.shape(), options.device.image_memory().value_or(obtainable_memory() / 8));
  for (int i = 0; i < images.count(); ++i) {
    Pixels image = images[i];
    blacken_paper(image, images.shape());
    result.append(image);
  }
  return result;
}

}  // namespace

PredictResult Model::predict(const Tensor& images, const PredictOptions& options) const {
  impl_->check_images(images);
  return Sampler(*this, options).predict(Feed::of(view_of(images)));
}

PredictResult Model::predict(const Dataset& data, const PredictOptions& options) const {
  const Selection images = select(*this, data, options.split);
  return Sampler(*this, options).predict(Feed::of(images));
}

PredictResult Model::predict_files(const std::vector<std::string>& inputs,
                                   const PredictOptions& options) const {
  Sampler sampler(*this, options);
  DatasetOptions reading = input_options(*this, options);
  reading.invert = options.invert.value_or(reading.invert);
  NamedImages named = read_inputs(inputs, reading, options.split);
  warn_of_opposite_background(*this, named, options);
  if (reading.invert && !impl_->preparation.invert &&
      impl_->preparation.background == Background::dark)
    named.images = with_black_paper(named.images, options);
  PredictResult result = sampler.predict(Feed::of(named.images));
  for (std::size_t i = 0; i < named.names.size(); ++i)
    result.predictions[i].input = std::move(named.names[i]);
  return result;
}

// The mean of a maximum is above the maximum of the means, so no scale makes up for such a dropout.
bool Model::needs_mc_dropout() const {
  const Graph graph = build_network(impl_->architecture, Mode::sample, 1, DType::u8).graph;
  std::vector<bool> thinned(graph.value_count());
  for (const Node& node : graph.nodes) {
    const auto* dropout = std::get_if<op::Dropout>(&node.op);
    const bool takes_thinned =
        std::ranges::any_of(node.inputs, [&](const Value& input) { return thinned[input.id]; });
    if (takes_thinned && std::holds_alternative<op::MaxPool>(node.op)) return true;
    // A convolution averages the holes away, and a whole channel is pooled alike either way.
    thinned[node.outputs[0].id] = (dropout != nullptr && !dropout->whole_channels) ||
                                  (takes_thinned && !std::holds_alternative<op::Conv>(node.op));
  }
  return false;
}

double doubt(const Prediction& prediction, Measure measure) {
  switch (measure) {
    case Measure::confidence: return 1 - prediction.confidence;
    case Measure::entropy: return prediction.entropy;
    case Measure::standard_deviation: return prediction.standard_deviation;
    case Measure::mutual_information: return prediction.mutual_information;
    case Measure::variation_ratio: return prediction.variation_ratio;
  }
  fail("there is no measure number {}", static_cast<int>(measure));
}

std::vector<std::size_t> most_uncertain(std::span<const Prediction> predictions, Measure measure,
                                        std::size_t count) {
  std::vector<std::size_t> order(predictions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t i) { return doubt(predictions[i], measure); });
  order.resize(std::min(count, order.size()));
  return order;
}

}  // namespace convlet
