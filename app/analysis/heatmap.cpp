#include <fmt/ranges.h>

#include "app/analysis/predict.h"
#include "app/inference/activation_maps.h"
#include "convlet/model.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t most_pictured = 50;

std::vector<Picture> heat_row(const Images& images, std::size_t index, const Heatmaps& found) {
  Picture picture = displayable(images, index);
  const int zoom = divide_up(224, std::max(picture.shape.height, picture.shape.width));
  convert(picture, {3, zoom * picture.shape.height, zoom * picture.shape.width}, Resize::stretch);
  std::vector row{picture, with_heat(picture, found.maps, index)};
  if (found.disagreement.values().empty()) return row;
  // The disagreement is usually under 10% of the peak, so it is scaled separately.
  const std::size_t pixels = found.maps.shape()[1] * found.maps.shape()[2];
  const std::span deviations = found.disagreement.values().subspan(index * pixels, pixels);
  Tensor scaled({1, found.maps.shape()[1], found.maps.shape()[2]},
                {deviations.begin(), deviations.end()});
  for (const float peak = std::max(std::ranges::max(deviations), 1e-3F);
       float& value : scaled.values())
    value /= peak;
  row.push_back(with_heat(picture, scaled, 0));
  return row;
}

}  // namespace

Heatmaps Model::heatmaps(const Inputs& inputs, const PredictOptions& options,
                         const HeatmapOptions& wanted) const {
  const ModelState& model = *state_;
  model.refuse_if_per_pixel(
      "a heat map", fmt::format("predict with {} to see where it is unsure", option("save_masks")));
  Heatmaps all{{}, wanted.layer.empty() ? last_spatial_layer(model) : wanted.layer};
  if (model.is_table())
    fail("{} was trained on a table, so there is no image to draw a map on", model.name);
  if (all.layer.empty())
    fail(
        "{} has no convolution whose result has a height and width, so there is no map to draw; "
        "train a model such as small-cnn",
        model.name);
  const std::vector<std::string>& names = model.targets.names;
  const auto asked = std::ranges::find(names, composed(wanted.class_name));
  if (!wanted.class_name.empty() && asked == names.end())
    fail_option("class_name", "{} has no class '{}'; choose from {}", model.name,
                printable(wanted.class_name),
                printable(fmt::format("{}", fmt::join(names, ", ")), 300));

  Sampler sampler({&model}, options);
  std::vector<float> maps;
  std::vector<float> deviations;
  std::vector<std::vector<Picture>> rows;
  std::vector<std::int64_t> shape;
  read_for_model(model, inputs, options, [&](NamedImages& block) {
    const Feed feed = Feed::of(block.images);
    Heatmaps found{{}, all.layer};
    std::size_t image = 0;
    sampler.run(feed, sampler.mc_samples(), false, [&](Prediction&& prediction) {
      found.classes.push_back(asked == names.end() ? prediction.class_index
                                                   : static_cast<int>(asked - names.begin()));
      prediction.input = block.names[image++];
      found.predictions.push_back(std::move(prediction));
    });
    activation_maps(model, feed, sampler.options(), sampler.runner().lend_device(), found);
    for (int i = 0; i < feed.count && rows.size() < most_pictured; ++i)
      rows.push_back(heat_row(block.images, i, found));
    shape = found.maps.shape();
    std::ranges::move(found.predictions, std::back_inserter(all.predictions));
    all.classes.insert(all.classes.end(), found.classes.begin(), found.classes.end());
    std::ranges::copy(found.maps.values(), std::back_inserter(maps));
    std::ranges::copy(found.disagreement.values(), std::back_inserter(deviations));
  });
  shape[0] = std::ssize(all.classes);
  all.device = sampler.device();
  all.maps = {shape, std::move(maps)};
  if (!deviations.empty()) all.disagreement = {shape, std::move(deviations)};
  all.png = encode_png(contact_sheet(rows));
  all.pictured = rows.size();
  return all;
}

}  // namespace convlet
