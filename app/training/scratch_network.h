// The network for images that get no pretrained backbone, when no model is named.
#pragma once

#include <optional>
#include <string>

#include "app/samples/dataset_impl.h"
#include "convlet/train_plan.h"

namespace convlet {

/// What the rules for the network and its recipe know of the training images.
struct ImageTraits {
  explicit ImageTraits(const Dataset::Impl& data);

  int count = 0;
  /// As for glyphs and objects that are cut out. They are much easier to learn than textured
  /// images.
  bool has_plain_background = false;
  bool are_photos = false;

  bool are_few() const { return count < 10'000; }
};

/// The shape to read photos in. None for small ones, which keep theirs.
std::optional<ImageShape> shape_from_scratch(const Photos& photos);

/// False for a table, and for images that are too small for convolutions.
bool suits_a_scratch_network(const Dataset::Impl& data);

/// The model's text: stages of 3x3 convolutions with batch norm, each of which halves the image.
std::string scratch_network(const Dataset::Impl& data, Recipe recipe);
/// A narrow network of the same family.
std::string trial_network(const Dataset::Impl& data);

}  // namespace convlet
