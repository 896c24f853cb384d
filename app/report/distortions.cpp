#include "app/report/distortions.h"

#include <algorithm>

#include <map>

#include <numeric>

#include "app/samples/picture.h"
#include "runtime/graph/random.h"

namespace convlet {
namespace {

constexpr std::size_t most_candidates = 10;
constexpr int most_scrambled = 500;
constexpr std::size_t most_bytes = 1 << 20;  // more of them go to a scratch file
constexpr int most_passes = 50;              // more dots than this hide each other

/// For each label, the place of the image that is most surely classed right.
std::map<int, int> best_of_each_class(std::span<const int> labels,
                                      std::span<const Prediction> predictions) {
  const auto sureness = [&](int i) {
    return predictions[i].confidence * (predictions[i].class_index == labels[i] ? 1 : -1);
  };
  std::map<int, int> best;
  for (int i = 0; i < std::ssize(labels); ++i) {
    int& place = best.try_emplace(labels[i], i).first->second;
    if (sureness(i) > sureness(place)) place = i;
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
  std::optional<Rotation> worst;
  for (const auto& [label, place] : best_of_each_class(labels, predictions)) {
    Images turned(images.from->images.shape(), SIZE_MAX, images.from->images.dtype());
    const Pixels upright = images.from->images[images.indices[place]];
    Pixels pixels(upright.size());
    for (int i = 0; i < Rotation::angles; ++i) {
      warp(upright, turned.shape(), {.degrees = 1.0 * i * Rotation::degrees_apart}, pixels,
           turned.dtype());
      turned.append(pixels);
    }
    PredictResult result = sampler.run(Feed::of(turned), passes, true);
    Rotation candidate{label, std::move(turned), std::move(result),
                       static_cast<std::size_t>(place)};
    if (!worst || probability_kept(candidate) < probability_kept(*worst))
      worst = std::move(candidate);
  }
  return std::move(worst).value_or(Rotation{});
}

Images scramble_some(const Selection& images) {
  const Images& from = images.from->images;
  const std::size_t pixel_bytes = bytes_of(from.dtype()) * from.shape().channels;
  std::vector<int> order(from.image_bytes() / pixel_bytes);
  std::iota(order.begin(), order.end(), 0);
  RandomStream random(0, RandomStream::Purpose::shuffle, 0);

  Images scrambled(from.shape(), most_bytes, from.dtype());
  for (int i = 0; i < images.size(); i += divide_up(images.size(), most_scrambled)) {
    random.shuffle(order);
    const Pixels image = from[images.indices[i]];
    Pixels pixels;
    for (const int pixel : order)
      std::copy_n(&image[pixel * pixel_bytes], pixel_bytes, std::back_inserter(pixels));
    scrambled.append(pixels);
  }
  return scrambled;
}

}  // namespace convlet
