#pragma once

#include <cstdint>
#include <span>

#include "convlet/core/tensor_type.h"
#include "convlet/dataset.h"

namespace convlet {

/// Fails for an amount that is out of range.
void check(const Augmentation& augmentation);

/// Changes an image in place. The draws depend only on the seed, the epoch and the image's number.
void augment(std::span<std::uint8_t> image, ImageShape shape, const Augmentation& augmentation,
             std::uint64_t seed, int epoch, int number, DType dtype = DType::u8);

}  // namespace convlet
