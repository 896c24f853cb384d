#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "convlet/tensor.h"

namespace convlet {

enum class Split { train, validation, test };

struct DatasetOptions {
  /// The classes in the order wanted. For data with numbers as labels, names for those numbers.
  std::vector<std::string> class_names{};
};

/// Labelled images, in up to three splits. It never changes, and copies share the images.
class Dataset {
 public:
  /// `source` is "digits", a folder of IDX files, or one IDX file of images with its labels beside
  /// it.
  static Dataset open(const std::string& source, const DatasetOptions& options = {});

  const std::vector<std::string>& classes() const;
  ImageShape shape() const;
  /// 0 if the data has no such split.
  std::size_t size(Split split) const;

  Tensor images(Split split, std::size_t first, std::size_t count) const;
  /// Indices into classes().
  std::vector<int> labels(Split split) const;
  /// A copy of some of a split's images, as the training split of data with the same classes.
  Dataset subset(Split split, std::span<const std::size_t> indices) const;

  struct Impl;  ///< for Convlet's own use
  const Impl& impl() const { return *impl_; }

 private:
  explicit Dataset(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace convlet
