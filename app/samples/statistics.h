// The statistics that a model keeps of its training images.
#pragma once

#include <cstdint>
#include <span>

#include "data/images.h"
#include "data/normalization.h"

namespace convlet {

struct LabelledImages;

/// The mean and standard deviation of each channel, with pixels from 0 to 1.
Normalization normalization_of(const Images& images);
/// Whole images are measured on some of their rows, since thumbnails have less contrast.
Normalization normalization_of(const LabelledImages& split);

/// The brightness of an image's border.
enum class Background : std::uint8_t { mixed, dark, light };

/// The background that nearly all the images share, as scanned digits do. Otherwise `mixed`.
Background usual_background(const Images& images);
bool has_opposite_background(std::span<const std::uint8_t> image, ImageShape shape,
                             Background usual, DType dtype = DType::u8);

/// Paper is grey in a photo. For an inverted one, stretches the levels so that it becomes black.
void blacken_paper(std::span<std::uint8_t> image, ImageShape shape, DType dtype = DType::u8);

}  // namespace convlet
