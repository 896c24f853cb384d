#pragma once

#include <cstdint>
#include <span>

#include "convlet/core/tensor_type.h"
#include "convlet/dataset.h"

namespace convlet {

/// Fails if a setting is out of range.
void check(const Augmentation& augmentation);

/// Augments an image in place. The random values depend only on the seed, the epoch and `number`.
void augment(std::span<std::uint8_t> image, ImageShape shape, const Augmentation& augmentation,
             std::uint64_t seed, int epoch, int number, DType dtype = DType::u8);

}  // namespace convlet
