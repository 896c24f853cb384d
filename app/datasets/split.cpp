#include "app/datasets/split.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "runtime/graph/random.h"

namespace convlet {
namespace {

int class_of(const Selection& samples, int index) {
  return samples.from->labels.empty() ? 0 : samples.from->labels[index];
}

/// The shuffled indices, with each cluster contiguous. A cluster takes the position of its first
/// member, so its size does not make it come earlier.
std::vector<int> shuffled_clusters(const Selection& samples, std::uint64_t seed,
                                   std::uint32_t stream) {
  std::vector<int> order = samples.indices;
  RandomStream(seed, RandomStream::Purpose::hold_out, stream).shuffle(order);
  if (!samples.clusters) return order;
  std::vector<int> first(samples.clusters->size(), -1), place(first.size());
  for (const int index : samples.indices)
    if (int& known = first[samples.cluster_of(index)]; known < 0) known = index;
  for (int i = 0; i < samples.size(); ++i) place[order[i]] = i;
  std::ranges::stable_sort(order, {},
                           [&](int index) { return place[first[samples.cluster_of(index)]]; });
  return order;
}

std::vector<std::span<const int>> clusters_in(std::span<const int> order,
                                              const Selection& samples) {
  std::vector<std::span<const int>> clusters;
  while (!order.empty()) {
    std::size_t size = 1;
    while (size < order.size() && samples.cluster_of(order[size]) == samples.cluster_of(order[0]))
      ++size;
    clusters.push_back(order.first(size));
    order = order.subspan(size);
  }
  return clusters;
}

/// How many samples of each class are still to be held out.
class Quotas {
 public:
  Quotas(const Selection& samples, double share) : samples_(samples) {
    for (const int index : samples.indices) ++classes_[class_of(samples, index)].left;
    for (auto& [label, one] : classes_) {
      one.wanted = std::min(one.left - 1, std::lround(share * static_cast<double>(one.left)));
      one.fewest_left = std::max(1L, std::min(one.left / 2, one.left - one.wanted));
    }
  }

  /// Whether the cluster's classes still need held-out samples overall, and keep enough for
  /// training.
  bool want(std::span<const int> cluster) const {
    std::map<int, long> counts;
    for (const int index : cluster) ++counts[class_of(samples_, index)];
    long balance = 0;
    for (const auto& [label, count] : counts) {
      const Quota& one = classes_.at(label);
      if (one.left - count < one.fewest_left) return false;
      balance += count * one.wanted;
    }
    return balance > 0;
  }

  void take(std::span<const int> cluster) {
    for (const int index : cluster) {
      Quota& one = classes_.at(class_of(samples_, index));
      --one.wanted, --one.left;
    }
  }

 private:
  struct Quota {
    long wanted = 0;
    long left = 0;         // for training
    long fewest_left = 0;  // so that one large cluster cannot take most of a class
  };

  const Selection& samples_;
  std::map<int, Quota> classes_;
};

}  // namespace

TrainingSplit hold_out(const Selection& samples, double share, std::uint64_t seed,
                       std::span<const Side> sides) {
  TrainingSplit parts{samples.with({}), samples.with({})};
  const auto side_of = [&](std::span<const int> cluster) {
    Side side = share > 0 ? Side::undecided : Side::training;
    for (const int index : sides.empty() ? std::span<const int>() : cluster)
      side = std::max(side, sides[index]);
    return side;
  };
  const std::vector<int> order = shuffled_clusters(samples, seed, 0);
  const std::vector<std::span<const int>> clusters = clusters_in(order, samples);
  Quotas quotas(samples, share);
  for (const std::span<const int> cluster : clusters)
    if (side_of(cluster) == Side::validation) quotas.take(cluster);
  for (const std::span<const int> cluster : clusters) {
    const Side side = side_of(cluster);
    const bool is_taken = side == Side::undecided && quotas.want(cluster);
    if (is_taken) quotas.take(cluster);
    Selection& part = is_taken || side == Side::validation ? parts.validation : parts.training;
    part.indices.insert(part.indices.end(), cluster.begin(), cluster.end());
  }
  std::ranges::sort(parts.training.indices);
  std::ranges::sort(parts.validation.indices);
  return parts;
}

// A class at a time, each cluster goes to the fold that has the least of that class.
std::vector<Selection> cut_into_folds(const Selection& samples, int folds, std::uint64_t seed) {
  const std::vector<int> order = shuffled_clusters(samples, seed, 3);
  std::vector<std::span<const int>> clusters = clusters_in(order, samples);
  const auto label_of = [&](std::span<const int> cluster) { return class_of(samples, cluster[0]); };
  std::ranges::stable_sort(clusters, {}, label_of);

  std::vector<Selection> parts(folds, samples.with({}));
  std::vector<std::size_t> of_class(folds);
  for (int label = -1; const std::span<const int> cluster : clusters) {
    if (std::exchange(label, label_of(cluster)) != label_of(cluster))
      std::ranges::fill(of_class, 0);
    int best = 0;
    for (int fold = 1; fold < folds; ++fold)
      if (std::pair(of_class[fold], parts[fold].size()) <
          std::pair(of_class[best], parts[best].size()))
        best = fold;
    of_class[best] += cluster.size();
    parts[best].indices.insert(parts[best].indices.end(), cluster.begin(), cluster.end());
  }
  for (Selection& part : parts) std::ranges::sort(part.indices);
  return parts;
}

int shuffle_into_halves(Selection& samples, std::uint64_t seed) {
  samples.indices = shuffled_clusters(samples, seed, 1);
  std::size_t half = 0;
  for (const std::span<const int> cluster : clusters_in(samples.indices, samples)) {
    if (half > 0 && half + cluster.size() > samples.indices.size() / 2) break;
    half += cluster.size();
  }
  return static_cast<int>(half);
}

ClusterSizes::ClusterSizes(const Selection& samples)
    : count(samples.size()), effective_count(count) {
  if (!samples.clusters || count == 0) return;
  std::vector<int> sizes(samples.clusters->size());
  for (const int index : samples.indices) ++sizes[samples.cluster_of(index)];
  count = static_cast<int>(std::ssize(sizes) - std::ranges::count(sizes, 0));
  double squares = 0;
  for (const int size : sizes) squares += 1.0 * size * size;
  mean_size = squares / samples.size();
  effective_count = samples.size() / mean_size;
}

}  // namespace convlet
