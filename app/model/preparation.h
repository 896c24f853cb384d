#pragma once

#include <optional>

#include "app/samples/resample.h"
#include "app/samples/statistics.h"
#include "convlet/dataset.h"

namespace convlet {

/// The preprocessing from files to the model's input. Normalization follows on the device.
struct Preparation {
  Resize resize = Resize::stretch;
  bool invert = false;
  Background background = Background::mixed;  // of the training images, once inverted
  std::optional<PixelSpec> pixels{};          // unset for a model that was created without data
  std::optional<GlyphFrame> glyphs{};
  TableSpec table{};
  Resample resample = Resample::bilinear;
  std::optional<MaskSpec> masks{};  // how the training masks were read

  bool reads_like(const Preparation& other) const {
    const PixelSpec own = pixels.value_or(PixelSpec{}), theirs = other.pixels.value_or(PixelSpec{});
    return resize == other.resize && filter_of(resample) == filter_of(other.resample) &&
           invert == other.invert && own.type == theirs.type && own.scale == theirs.scale;
  }
};

}  // namespace convlet
