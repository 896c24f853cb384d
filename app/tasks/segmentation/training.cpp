// The network and the hyperparameters for masks, where the user gives none.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "app/samples/crops.h"
#include "app/tasks/fitting.h"
#include "app/tasks/segmentation/segmentation.h"
#include "app/training/partition.h"

namespace convlet {
namespace {

/// Mirroring would swap two classes such as a left and a right lung, which keep to opposite sides.
bool may_mirror(const Selection& training) {
  std::array<int, ignored_pixel> images{}, on_the_left{};  // the latter counts left minus right
  for (int i = 0; i < training.size(); i += divide_up(training.size(), 100)) {
    const Picture mask = training.from->masks[training.indices[i]];
    std::array<double, ignored_pixel + 1> pixels{}, left{};
    for (int at = 0; const std::uint8_t c : mask.pixels) {
      ++pixels.at(c);
      left.at(c) += 2 * (at++ % mask.shape.width) < mask.shape.width ? 1 : 0;
    }
    for (int c = 0; c < ignored_pixel; ++c) {
      images.at(c) += pixels.at(c) > 0 ? 1 : 0;
      if (pixels.at(c) > 0 && left.at(c) > 0.8 * pixels.at(c)) ++on_the_left.at(c);
      if (pixels.at(c) > 0 && left.at(c) < 0.2 * pixels.at(c)) --on_the_left.at(c);
    }
  }
  const auto some_class_keeps_to = [&](int side) {
    for (int c = 0; c < ignored_pixel; ++c)
      if (side * on_the_left.at(c) > 0.8 * images.at(c)) return true;
    return false;
  };
  return !some_class_keeps_to(1) || !some_class_keeps_to(-1);
}

struct MaskTraining final : TaskTraining {
  /// A new model starts by predicting each class's share. Otherwise a rare foreground costs many
  /// steps that only learn how rare it is (Lin et al., 2017). An ensemble's members inherit this
  /// bias.
  void on_create(ModelState& model, const ModelFile* /*file*/, const Dataset::Impl* data,
                 const ModelOptions& options) const override {
    const Weight& last = model.shape_graph.weights.back();
    if (data == nullptr || !options.weights.empty() || !last.name.ends_with(".bias") ||
        last.type.size() != model.architecture.outputs)
      return;
    for (auto bias = model.values.of(last).begin();
         const double share : class_shares(labelled((*data)[Split::train])))
      *bias++ = static_cast<float>(std::log(share + 1e-5));
  }

  void choose_options(const ModelState& model, const Partition& partition,
                      TrainOptions& options) const override {
    if (!options.batch_size) options.batch_size = 8;
    if (partition.training.size() == 0) return;
    if (!options.epochs) {
      const double crops =
          std::array{2400, 7200, 30'000}.at(static_cast<std::size_t>(options.recipe));
      const int in_an_epoch = epoch_of_crops(partition.training, model.shape()).size();
      options.epochs = std::clamp(static_cast<int>(std::lround(crops / in_an_epoch)), 1, 300);
    }
    // A small set has so few steps that batch norm's running statistics would lag far behind. A
    // user who names the optimizer gets just what PyTorch would compute.
    if (options.chooses_recipe || !options.optimizer) options.precise_batchnorm = true;
    if (options.chooses_recipe && !options.augmentation)
      options.augmentation = {.flip = may_mirror(partition.training)};
  }
};

}  // namespace

std::string unet_for(const Dataset::Impl& data) {
  // A crop that the user chose may allow fewer halvings.
  int scale = mask_scale(data);
  while (scale > 1 && std::gcd(data.shape.height, data.shape.width) % (8 * scale) != 0) scale /= 2;
  return scale == 1 ? "unet" : fmt::format("unet-{}", scale);
}

const TaskTraining& segmentation_training = MaskTraining();

}  // namespace convlet
