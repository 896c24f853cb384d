// A training loop of your own, with its own schedule, on images that are made up as it goes.
#include <convlet/convlet.h>

#include <cstdio>
#include <random>

namespace {

constexpr int side = 12;

struct Batch {
  convlet::Tensor images;
  std::vector<int> labels;
};

/// Noise, with one bright row (label 0) or column (label 1).
Batch make_batch(int size, std::mt19937& random) {
  Batch batch{{{size, 1, side, side}, std::vector<float>(std::size_t{side} * side * size)}, {}};
  for (float& pixel : batch.images.values())
    pixel = std::uniform_real_distribution(0.0F, 0.7F)(random);
  for (int image = 0; image < size; ++image) {
    const int label = batch.labels.emplace_back(random() % 2);
    const int line = static_cast<int>(random() % side);
    for (int i = 0; i < side; ++i)
      batch.images
          .values()[(image * side + (label == 0 ? line : i)) * side + (label == 0 ? i : line)] = 1;
  }
  return batch;
}

}  // namespace

int main() {
  std::mt19937 random(1);
  convlet::Trainer trainer(convlet::Model::create(
      "conv(8,3,padding=1) relu maxpool(12) flatten dense", {1, side, side}, {"row", "column"}));
  constexpr int steps = 300;
  for (int step = 0; step < steps; ++step) {
    const auto [images, labels] = make_batch(32, random);
    const convlet::Metrics metrics = trainer.step(images, labels, 0.03 * (steps - step) / steps);
    if (step % 50 == 0) std::printf("step %3d  loss %.3f\n", step, metrics.nll);
  }

  const auto [images, labels] = make_batch(1000, random);
  const double accuracy =
      convlet::assess(trainer.model().predict(images).predictions, labels).accuracy;
  std::printf("accuracy on new images %.3f\n", accuracy);
  return accuracy > 0.95 ? 0 : 1;
}
