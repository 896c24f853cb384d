// Splits samples into hold-outs and folds, without dividing a cluster.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "app/samples/selection.h"

namespace convlet {

struct TrainingSplit {
  Selection training;
  Selection validation;
};

/// How earlier training used a sample. A cluster takes the highest value among its members.
enum class Side : std::uint8_t { undecided, validation, training };

/// Holds out about `share` of each class, and leaves each class a training sample. `sides` is
/// empty, or indexed by position in the split. Without clusters and sides the result must never
/// change, since old model files store only its seed.
TrainingSplit hold_out(const Selection& samples, double share, std::uint64_t seed,
                       std::span<const Side> sides = {});

/// Stratified folds, each with its indices sorted.
std::vector<Selection> cut_into_folds(const Selection& samples, int folds, std::uint64_t seed);

/// Shuffles the samples, and returns the cluster boundary that is nearest below the middle.
int shuffle_into_halves(Selection& samples, std::uint64_t seed);

struct ClusterSizes {
  explicit ClusterSizes(const Selection& samples);

  int count = 0;
  /// Σ size² / Σ size: the size of a sample's cluster, averaged over the samples.
  double mean_size = 1;
  /// (Σ size)² / Σ size², Kish's effective sample size. For clusters of one size it is their count.
  double effective_count = 0;
};

}  // namespace convlet
