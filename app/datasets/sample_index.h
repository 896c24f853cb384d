// A cluster is a set of samples that are not independent: those of one group, and duplicates. No
// hold-out, fold or calibration divides one.
#pragma once

#include <optional>
#include <vector>

#include "app/datasets/duplicates.h"
#include "app/samples/selection.h"

namespace convlet {

/// The keys and the clusters of a data set's samples. It keeps a reference to the data.
class SampleIndex {
 public:
  explicit SampleIndex(const Dataset::Impl& data, const RowGrid& grid = {})
      : samples(data), keys(samples, grid) {}
  SampleIndex(const SampleIndex&) = delete;
  SampleIndex& operator=(const SampleIndex&) = delete;

  // The first call of one of these finds the clusters.
  /// The lowest sample number in the cluster, which may span splits.
  int cluster_of(int sample) { return clusters().sets.root(sample); }
  /// The labelled samples of a split, with their clusters.
  Selection labelled(Split split);
  /// See Duplicates::all_alike.
  int all_alike() { return clusters().all_alike; }

  const AllSamples samples;
  const SampleKeys keys;

 private:
  Duplicates& clusters();

  std::optional<Duplicates> clusters_;  // with the groups joined too
};

}  // namespace convlet
