// Active learning, after Kirsch, van Amersfoort and Gal (2019): how many labels does it take to
// reach some test error, ten at a time? Every image is in the pool three times, as near-copies are
// in real data. BALD asks for all three, and BatchBALD sees that one is enough.
//
// Usage: 6_active_learning [DATA SEEDS ERROR IMAGES], as in: mnist 5 0.1 60000
#include <convlet/convlet.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace {

using convlet::Dataset;
using convlet::Model;
using convlet::Split;
using convlet::Strategy;

constexpr const char* layers =
    "conv(16,5) relu maxpool(2) conv(32,5) relu maxpool(2) flatten dropout(0.25) "
    "dense(128) relu dropout(0.5) dense";

constexpr int copies = 3;
constexpr int first_labels = 20;
constexpr int labels_in_a_round = 10;

/// From scratch, and for about as many steps however few the images are.
Model train_on(const Dataset& labelled, std::uint64_t seed) {
  Model model = Model::create(layers, labelled, {.seed = seed});
  const int epochs = static_cast<int>(12'000 / labelled.size(Split::train));
  convlet::train(model, labelled,
                 {.epochs = epochs, .batch_size = 32, .validation_split = 0, .seed = seed});
  return model;
}

/// Some of the training images, each several times and with a little noise.
Dataset with_near_copies(const Dataset& data, std::size_t count) {
  std::mt19937_64 random;
  std::normal_distribution<float> noise(0, 8);
  std::vector<std::size_t> order(data.size(Split::train));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  order.resize(std::min(count, order.size()));

  const std::vector<int> all_labels = data.labels(Split::train);
  std::vector<std::uint8_t> pixels;
  std::vector<int> labels;
  for (const std::size_t index : order) {
    const convlet::Tensor image = data.images(Split::train, index, 1);
    for (int copy = 0; copy < copies; ++copy) {
      for (const float value : image.values())
        pixels.push_back(
            static_cast<std::uint8_t>(std::clamp(255 * value + noise(random), 0.0F, 255.0F)));
      labels.push_back(all_labels[index]);
    }
  }
  const convlet::ImageView view{pixels.data(), convlet::PixelType::uint8, labels.size(),
                                data.shape(), true};
  return Dataset::from_memory({.train = {view, labels}, .class_names = data.classes()});
}

/// With no strategy, the labels come at random.
std::size_t labels_needed(const Dataset& data, const Dataset& test,
                          std::optional<Strategy> strategy, std::uint64_t seed,
                          double wanted_error) {
  std::vector<std::size_t> pool(data.size(Split::train));
  std::iota(pool.begin(), pool.end(), 0);
  std::ranges::shuffle(pool, std::mt19937_64(seed));
  std::vector<std::size_t> labelled;
  const auto label = [&](std::size_t place) {
    labelled.push_back(pool[place]);
    pool.erase(pool.begin() + static_cast<std::ptrdiff_t>(place));
  };
  for (int i = 0; i < first_labels; ++i) label(0);

  while (labelled.size() <= 2000 && pool.size() >= labels_in_a_round) {
    const Model model = train_on(data.subset(Split::train, labelled), seed);
    if (1 - model.evaluate(test).metrics.accuracy <= wanted_error) return labelled.size();

    std::vector<std::size_t> chosen(labels_in_a_round);
    if (strategy)
      chosen = model
                   .predict(data.subset(Split::train, pool), {.mc_samples = 50,
                                                              .seed = seed,
                                                              .select = labels_in_a_round,
                                                              .strategy = *strategy})
                   .selected;
    std::ranges::sort(chosen, std::greater{});  // so that no removal moves another
    std::ranges::for_each(chosen, label);
  }
  throw convlet::Error("the error stays too high; ask for less, or try easier data");
}

}  // namespace

int main(int argc, char** argv) try {
  const Dataset data = Dataset::open(argc > 1 ? argv[1] : "digits");
  const int seeds = argc > 2 ? std::stoi(argv[2]) : 1;
  const double error = argc > 3 ? std::stod(argv[3]) : 0.2;
  const Dataset pool = with_near_copies(data, argc > 4 ? std::stoul(argv[4]) : 1000);
  std::printf("Labels needed for %g%% test error\nseed  BatchBALD  BALD  random\n", 100 * error);
  for (int seed = 0; seed < seeds; ++seed) {
    std::printf("%4d%11zu%6zu%8zu\n", seed,
                labels_needed(pool, data, Strategy::batchbald, seed, error),
                labels_needed(pool, data, Strategy::bald, seed, error),
                labels_needed(pool, data, std::nullopt, seed, error));
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
