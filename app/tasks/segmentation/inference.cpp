// From an image's tiles to its prediction, its scores and its files.
#include "app/tasks/inference.h"

#include <algorithm>
#include <cmath>

#include "app/tasks/segmentation/mask_folder.h"
#include "app/tasks/segmentation/metrics.h"
#include "app/tasks/segmentation/segmentation.h"
#include "runtime/engine/sharing.h"

namespace convlet {
namespace {

/// Copies a tile's values into the image's, if those are wanted.
template <class Value>
void paste(const Tile& tile, const std::vector<Value>& values, int image_width,
           std::vector<Value>& whole) {
  if (whole.empty()) return;
  const std::size_t row = values.size() / tile.height, each = row / tile.width;
  for (std::size_t y = 0; y * row < values.size(); ++y)
    std::copy_n(&values[y * row], row, &whole[((tile.top + y) * image_width + tile.left) * each]);
}

class MaskPredictor final : public ImagePredictor {
 public:
  explicit MaskPredictor(Sampler& sampler)
      : sampler_(sampler), folder_(sampler.options(), sampler.model().preparation.masks) {}

  Prediction predict(const SampleFeed& feed, int index, int mc_samples, bool is_output) override {
    const PredictOptions& options = sampler_.options();
    const int classes = sampler_.model().architecture.outputs;
    const bool saves = is_output && !options.save_masks.empty();
    const bool keeps = is_output && options.keep_masks;
    Prediction all;
    PredictedMask& mask = all.mask;

    Picture image = feed.whole(index);
    const ImageShape shape{1, mask.height = image.shape.height, mask.width = image.shape.width};
    const std::size_t pixels = image_type(shape).size();
    mask.classes.resize(saves || keeps ? pixels : 0);
    mask.entropy.resize(keeps ? pixels : 0);
    mask.mutual_information.resize(keeps ? pixels : 0);
    mask.probabilities.resize(is_output && options.keep_probabilities ? pixels * classes : 0);
    std::optional<Picture> uncertainty;
    if (saves && sampler_.sampling(mc_samples).passes > 1) uncertainty = Picture::black(shape);
    const Picture truth = feed.mask ? feed.mask(index) : Picture{};
    const auto scores =
        feed.mask ? std::make_shared<MaskScores>(classes, pixels, feed.count) : nullptr;

    mask.areas = predict_tiles(sampler_, image, mc_samples, [&](const Tile& tile) {
      for (std::size_t i = 0; i < tile.classes.size(); ++i) {
        all.confidence += tile.probabilities[i * classes + tile.classes[i]];
        all.entropy += tile.entropy[i];
        all.mutual_information += tile.mutual_information[i];
      }
      paste(tile, tile.classes, mask.width, mask.classes);
      paste(tile, tile.entropy, mask.width, mask.entropy);
      paste(tile, tile.mutual_information, mask.width, mask.mutual_information);
      paste(tile, tile.probabilities, mask.width, mask.probabilities);
      if (uncertainty) draw_uncertainty(tile, options.uncertainty_map, *uncertainty);
      if (scores) scores->add(tile, truth);
    });
    const std::uint32_t checksum = saves ? checksum_of(as_text(image.pixels)) : 0;
    image = {};
    for (double* sum : {&all.confidence, &all.entropy, &all.mutual_information}) *sum /= pixels;
    mask.scores = scores;
    if (saves)
      mask.file =
          folder_
              .save(feed.name(index), checksum,
                    {shape, keeps ? mask.classes : std::exchange(mask.classes, {})}, uncertainty)
              .string();
    return all;
  }

 private:
  Sampler& sampler_;
  MaskFolder folder_;
};

struct MaskInference final : TaskInference {
  std::unique_ptr<ImagePredictor> image_predictor(Sampler& sampler) const override {
    return std::make_unique<MaskPredictor>(sampler);
  }

  std::vector<Measure> measures(int passes) const override {
    if (passes == 1) return {Measure::confidence, Measure::entropy};
    return {Measure::confidence, Measure::entropy, Measure::mutual_information};
  }

  /// The share of the image that is not of the first class.
  double answer_as_number(const Prediction& prediction) const override {
    const PredictedMask& mask = prediction.mask;
    return 1 - mask.areas[0].pixels / mask.height / mask.width;
  }
};

}  // namespace

const TaskInference& segmentation_inference = MaskInference();

}  // namespace convlet
