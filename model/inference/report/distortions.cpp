#include "model/inference/report/distortions.h"

#include <algorithm>

#include <map>

#include <numeric>

#include "data/picture.h"
#include "runtime/graph/random.h"

namespace convlet {
namespace {

constexpr std::size_t most_candidates = 10;
constexpr int most_scrambled = 500;
constexpr int most_passes = 50;  // more dots than this hide each other

/// For each label, the place of the image whose label is the most probable.
std::map<int, int> best_of_each_class(std::span<const int> labels,
                                      std::span<const Prediction> predictions) {
  std::map<int, int> best;
  for (int i = 0; i < std::ssize(labels); ++i) {
    int& place = best.try_emplace(labels[i], i).first->second;
    if (predictions[i].probabilities[labels[i]] > predictions[place].probabilities[labels[i]])
      place = i;
  }
  while (best.size() > most_candidates) best.erase(std::prev(best.end()));
  return best;
}

double probability_kept(const Rotation& rotation) {
  double sum = 0;
  for (const Prediction& prediction : rotation.result.predictions)
    sum += prediction.probabilities[rotation.label];
  return sum;
}

}  // namespace

Rotation rotate_one(Sampler& sampler, int mc_samples, const Selection& images,
                    std::span<const int> labels, std::span<const Prediction> predictions) {
  const int passes =
      mc_samples == 0 && sampler.has_dropout() ? most_passes : std::min(mc_samples, most_passes);
  std::vector<Rotation> candidates;
  for (const auto& [label, place] : best_of_each_class(labels, predictions)) {
    Images turned(images.from->images.shape());
    const Pixels upright = images.from->images[images.indices[place]];
    Pixels pixels(upright.size());
    for (int i = 0; i < Rotation::angles; ++i) {
      warp(upright, turned.shape(), {.degrees = 1.0 * i * Rotation::degrees_apart}, pixels);
      turned.append(pixels);
    }
    PredictResult result = sampler.run(Feed::of(turned), passes, true);
    candidates.push_back({label, std::move(turned), std::move(result)});
  }
  return std::move(*std::ranges::min_element(candidates, {}, probability_kept));
}

Images scramble_some(const Selection& images) {
  const Images& from = images.from->images;
  const int channels = from.shape().channels;
  std::vector<int> order(from.image_bytes() / channels);
  std::iota(order.begin(), order.end(), 0);
  RandomStream random(0, RandomStream::Purpose::shuffle, 0);

  Images scrambled(from.shape());
  for (int i = 0; i < images.size(); i += divide_up(images.size(), most_scrambled)) {
    random.shuffle(order);
    const Pixels image = from[images.indices[i]];
    Pixels pixels;
    for (const int pixel : order)
      for (int c = 0; c < channels; ++c) pixels.push_back(image[pixel * channels + c]);
    scrambled.append(pixels);
  }
  return scrambled;
}

}  // namespace convlet
