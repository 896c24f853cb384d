#include "app/model/feature_summary.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/graph/random.h"

namespace convlet {
namespace {

constexpr int usual_sketches = 512;
constexpr int most_sketches = 4096;
constexpr std::size_t neighbour = 5;

// Model files rely on this staying the same in every release.
std::vector<std::int8_t> sketch_of(std::span<const float> features, int width) {
  std::vector<float> sums(width);
  std::uint32_t random = 1;
  for (std::size_t first = 0; first < features.size(); first += width)
    for (std::size_t i = 0; i < sums.size() && first + i < features.size(); ++i) {
      random = random * 1664525 + 1013904223;
      sums[i] += features[first + i] * (1 - 2 * static_cast<float>(random >> 31));
    }
  float peak = 0;
  for (const float sum : sums) peak = std::max(peak, std::abs(sum));
  std::vector<std::int8_t> sketch(width);
  for (int i = 0; i < width && std::isnormal(peak); ++i)
    sketch[i] = static_cast<std::int8_t>(std::lround(127 * (sums[i] / peak)));
  return sketch;
}

double dot_of_bytes(std::span<const std::int8_t> a, std::span<const std::int8_t> b) {
  int sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

double distance_to(std::size_t nearest, std::span<const std::int8_t> sketch,
                   std::span<const std::int8_t> all) {
  const double length = dot_of_bytes(sketch, sketch);
  std::vector<double> distances;
  for (; !all.empty(); all = all.subspan(sketch.size())) {
    const auto other = all.first(sketch.size());
    distances.push_back(1 - dot_of_bytes(sketch, other) /
                                std::sqrt(std::max(1.0, length * dot_of_bytes(other, other))));
  }
  const auto place = distances.begin() + static_cast<int>(std::min(nearest, distances.size())) - 1;
  std::ranges::nth_element(distances, place);
  return *place;
}

Selection balanced_sample(const Selection& images, int classes) {
  const int wanted =
      std::clamp(std::min(classes, most_sketches) * 16, usual_sketches, most_sketches);
  Selection sample = images;
  RandomStream(0, RandomStream::Purpose::hold_out, 2).shuffle(sample.indices);
  // The classes take turns, so that a rare one is not left out.
  std::map<int, int> seen;
  std::vector<std::pair<int, int>> turns;
  turns.reserve(sample.indices.size());
  for (int i = 0; i < sample.size(); ++i)
    turns.emplace_back(seen[images.from->labels.empty() ? 0 : sample.label(i)]++,
                       sample.indices[i]);
  std::ranges::sort(turns);
  sample.indices.resize(std::min(wanted, sample.size()));
  for (int i = 0; i < sample.size(); ++i) sample.indices[i] = turns[i].second;
  return sample;
}

}  // namespace

TrainingSplit FeatureSummary::samples_for(const Selection& training, const Selection& held_out,
                                          int classes) {
  return {balanced_sample(training, classes), balanced_sample(held_out, 1)};
}

FeatureSummary FeatureSummary::of(
    const NetworkState& model, const TrainingSplit& samples,
    const std::function<void(const Selection&, const RowVisitor&)>& read) {
  // A larger model may keep more of each image's features.
  const int width =
      std::min(model.feature_count(), model.parameter_count() < 1'000'000 ? 128 : 1024);
  FeatureSummary summary{width};
  read(samples.training, [&](std::span<const float> features) {
    std::ranges::copy(sketch_of(features, width), std::back_inserter(summary.sketches));
  });
  std::vector<double> distances;
  read(samples.validation,
       [&](std::span<const float> features) { distances.push_back(summary.distance(features)); });
  if (distances.size() < 20)  // too few, so add leave-one-out distances
    for (std::span rest(summary.sketches); !rest.empty(); rest = rest.subspan(width))
      distances.push_back(distance_to(neighbour + 1, rest.first(width), summary.sketches));
  std::ranges::sort(distances);
  summary.limit =
      distances[std::min((95 * (distances.size() + 1) + 99) / 100, distances.size()) - 1];
  return summary;
}

double FeatureSummary::distance(std::span<const float> features) const {
  return distance_to(neighbour, sketch_of(features, width), sketches);
}

}  // namespace convlet
