// Dividing samples, with each cluster on one side.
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

/// Where earlier training has put a sample. A cluster goes to the last side that any member has.
enum class Side : std::uint8_t { undecided, validation, training };

/// Holds out about `share` of each class, and leaves each class a training sample. `sides` is
/// empty, or by index in the split. Old model files rely on the choice staying the same where there
/// are no clusters and no sides.
TrainingSplit hold_out(const Selection& samples, double share, std::uint64_t seed,
                       std::span<const Side> sides = {});

/// Each fold has about its share of every class, and is in the order of the indices.
std::vector<Selection> cut_into_folds(const Selection& samples, int folds, std::uint64_t seed);

/// Shuffles the samples, and returns how many of the first make up about a half.
int shuffle_into_halves(Selection& samples, std::uint64_t seed);

struct ClusterSizes {
  explicit ClusterSizes(const Selection& samples);

  int count = 0;
  /// Σ size² / Σ size: that of a sample's cluster, on average.
  double mean_size = 1;
  /// (Σ size)² / Σ size², Kish's effective sample size. For clusters of one size it is their count.
  double effective_count = 0;
};

}  // namespace convlet
