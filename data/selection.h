#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset_impl.h"

namespace convlet {

/// Some of a split's images, in some order, without a copy of them.
struct Selection {
  const LabelledImages* from = nullptr;
  std::vector<int> indices{};

  static Selection all(const LabelledImages& split);
  int size() const { return static_cast<int>(indices.size()); }
  int label(int position) const { return from->labels[indices[position]]; }
  std::span<const float> values(int position) const { return from->values_of(indices[position]); }
};

/// Which training images were kept back for validation: all that is needed to find them again.
struct HoldOut {
  double share = 0;
  std::uint64_t seed = 0;
  std::uint32_t data_checksum = 0;
};

struct TrainingSplit {
  Selection training;
  Selection validation;
};

/// Keeps back a share of each class, chosen by the seed alone. Every class keeps a training image.
/// Model files rely on this choice staying the same in every release.
TrainingSplit hold_out(const LabelledImages& split, double share, std::uint64_t seed);

/// The images of a split that have a label or targets: all, or none.
Selection labelled(const LabelledImages& split);
/// The data's own validation split, or else what is held out.
TrainingSplit training_split(const Splits& splits, double share, std::uint64_t seed);

/// Fold number `fold` of `folds` is the validation part. Each has its share of every class.
TrainingSplit fold_of(const Selection& images, int fold, int folds, std::uint64_t seed);

/// Adds copies of the images, with their labels and groups. Those of `to` must have the same shape
/// and type.
void append_copies(const Selection& images, LabelledImages& to);

}  // namespace convlet
