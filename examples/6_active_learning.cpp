// Active learning, after Gal, Islam and Ghahramani (2017): how many labels does it take to reach
// some test error, if the model asks for the images with the most mutual information (BALD), and
// how many if they come at random?
//
// Usage: 6_active_learning [DATA SEEDS ERROR], as in: mnist 5 0.05
#include <convlet/convlet.h>

#include <algorithm>
#include <cstdio>

#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace {

using convlet::Dataset;
using convlet::Model;
using convlet::Split;

constexpr const char* layers =
    "conv(16,5) relu maxpool(2) conv(32,5) relu maxpool(2) flatten dropout(0.25) "
    "dense(128) relu dropout(0.5) dense";

constexpr std::size_t first_labels = 20;
constexpr std::size_t labels_in_a_round = 10;
constexpr std::size_t candidates_in_a_round = 2000;
constexpr std::size_t most_labels = 2000;

enum class Strategy { bald, random };

/// From scratch, and for about as many steps however few the images are.
Model train_on(const Dataset& labelled, std::uint64_t seed) {
  Model model = Model::create(layers, labelled, {.seed = seed});
  const int epochs = static_cast<int>(12'000 / labelled.size(Split::train));
  convlet::train(model, labelled,
                 {.epochs = epochs, .batch_size = 32, .validation_split = 0, .seed = seed});
  return model;
}

/// Moves the images that the passes of MC dropout most disagree on to the front.
void put_most_informative_first(std::span<std::size_t> candidates, const Model& model,
                                const Dataset& data, std::uint64_t seed) {
  const convlet::PredictResult result =
      model.predict(data.subset(Split::train, candidates), {.mc_samples = 20, .seed = seed});
  std::vector<std::size_t> ranked;
  for (const std::size_t place :
       convlet::most_uncertain(result.predictions, convlet::Measure::mutual_information))
    ranked.push_back(candidates[place]);
  std::ranges::copy(ranked, candidates.begin());
}

std::size_t labels_needed(const Dataset& data, Strategy strategy, std::uint64_t seed,
                          double wanted_error) {
  std::mt19937_64 random(seed);
  std::vector<std::size_t> order(data.size(Split::train));  // the labelled images come first
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);

  for (std::size_t labels = first_labels; labels <= std::min(most_labels, order.size());
       labels += labels_in_a_round) {
    const Model model = train_on(data.subset(Split::train, std::span(order).first(labels)), seed);
    if (1 - model.evaluate(data).metrics.accuracy <= wanted_error) return labels;

    const std::span pool = std::span(order).subspan(labels);
    std::ranges::shuffle(pool, random);
    if (strategy == Strategy::bald)
      put_most_informative_first(pool.first(std::min(candidates_in_a_round, pool.size())), model,
                                 data, seed);
  }
  throw convlet::Error("the error stays too high; ask for less, or try easier data");
}

}  // namespace

int main(int argc, char** argv) try {
  const Dataset data = Dataset::open(argc > 1 ? argv[1] : "digits");
  const int seeds = argc > 2 ? std::stoi(argv[2]) : 1;
  const double error = argc > 3 ? std::stod(argv[3]) : 0.2;
  std::printf("Labels needed for %g%% test error\nseed    BALD  random\n", 100 * error);
  for (int seed = 0; seed < seeds; ++seed) {
    std::printf("%4d%8zu%8zu\n", seed, labels_needed(data, Strategy::bald, seed, error),
                labels_needed(data, Strategy::random, seed, error));
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
