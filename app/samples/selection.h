#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "app/samples/dataset_impl.h"
#include "model/batches.h"

namespace convlet {

/// A feed that, for a task with masks, also gives each image at its own size.
struct SampleFeed : Feed {
  SampleFeed(Feed feed) : Feed(std::move(feed)) {}

  std::function<Picture(int)> whole{};
  std::function<Picture(int)> mask{};  // unset if the masks are not known
  std::function<std::string(int)> name{};
};

/// Some of a split's images, in some order, without a copy of them.
struct Selection {
  const LabelledImages* from = nullptr;
  std::vector<int> indices{};
  /// For each image of the split, the first index in its group or among its duplicates. Null if all
  /// samples are independent.
  std::shared_ptr<const std::vector<int>> clusters{};

  static Selection all(const LabelledImages& split);
  int size() const { return static_cast<int>(indices.size()); }
  int label(int position) const { return from->labels[indices[position]]; }
  std::span<const float> values(int position) const { return from->values_of(indices[position]); }
  int cluster_of(int index) const { return clusters ? (*clusters)[index] : index; }
  /// It keeps a reference to this selection.
  SampleFeed feed() const;

  /// Other images of the same split.
  Selection with(std::vector<int> others) const { return {from, std::move(others), clusters}; }
  /// Those whose index passes the test.
  Selection where(const auto& is_kept) const {
    Selection kept = *this;
    std::erase_if(kept.indices, [&](int index) { return !is_kept(index); });
    return kept;
  }
  /// The position in this selection of each image of `part`. Both must be sorted by index.
  std::vector<int> positions_of(const Selection& part) const;
};

/// The images of a split that have a label or targets: all, or none.
Selection labelled(const LabelledImages& split);

/// Adds copies of the images, with their labels and groups. Those of `to` must have the same shape
/// and type.
void append_copies(const Selection& images, LabelledImages& to);

/// A copy of all the labelled splits, as one training split.
Dataset::Impl pooled(const Dataset::Impl& data);

}  // namespace convlet
