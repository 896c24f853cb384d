#include "uncertainty/distortions.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "runtime/graph/random.h"

namespace convlet {
namespace {

constexpr std::size_t most_candidates = 10;
constexpr int most_scrambled = 500;
constexpr int most_passes = 50;  // more dots than this hide each other

/// Anticlockwise about the centre, with bilinear weights. Beyond the edge, the edge repeats.
void append_rotated(std::span<const std::uint8_t> image, double degrees, Images& to) {
  const TensorType type = image_type(to.shape);
  const double sin = std::sin(degrees * std::numbers::pi / 180);
  const double cos = std::cos(degrees * std::numbers::pi / 180);
  const double centre_x = (type.w - 1) / 2.0;
  const double centre_y = (type.h - 1) / 2.0;
  for (int y = 0; y < type.h; ++y)
    for (int x = 0; x < type.w; ++x) {
      const double from_x = centre_x + (x - centre_x) * cos - (y - centre_y) * sin;
      const double from_y = centre_y + (x - centre_x) * sin + (y - centre_y) * cos;
      const int left = static_cast<int>(std::floor(from_x));
      const int top = static_cast<int>(std::floor(from_y));
      for (int c = 0; c < type.c; ++c) {
        const auto pixel = [&](int row, int column) -> double {
          return image[type.index(0, std::clamp(row, 0, type.h - 1),
                                  std::clamp(column, 0, type.w - 1), c)];
        };
        const auto along = [&](int row) {
          return std::lerp(pixel(row, left), pixel(row, left + 1), from_x - left);
        };
        to.pixels.push_back(std::lround(std::lerp(along(top), along(top + 1), from_y - top)));
      }
    }
}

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
    Images turned{images.from->images.shape};
    for (int i = 0; i < Rotation::angles; ++i)
      append_rotated(images.from->images[images.indices[place]], i * Rotation::degrees_apart,
                     turned);
    PredictResult result = sampler.run(Feed::of(turned), passes, true);
    candidates.push_back({label, std::move(turned), std::move(result)});
  }
  return std::move(*std::ranges::min_element(candidates, {}, probability_kept));
}

Images scramble_some(const Selection& images) {
  const Images& from = images.from->images;
  const int channels = from.shape.channels;
  std::vector<int> order(from.image_size() / channels);
  std::iota(order.begin(), order.end(), 0);
  RandomStream random(0, RandomStream::Purpose::shuffle, 0);

  Images scrambled{from.shape};
  for (int i = 0; i < images.size(); i += divide_up(images.size(), most_scrambled)) {
    random.shuffle(order);
    for (const int pixel : order)
      for (int c = 0; c < channels; ++c)
        scrambled.pixels.push_back(from[images.indices[i]][pixel * channels + c]);
  }
  return scrambled;
}

}  // namespace convlet
