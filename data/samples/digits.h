// The files of this folder, which the build puts into the program.
#pragma once

#include <cstdint>
#include <span>

namespace convlet::digits {

extern const std::span<const std::uint8_t> train_images;
extern const std::span<const std::uint8_t> train_labels;
extern const std::span<const std::uint8_t> test_images;
extern const std::span<const std::uint8_t> test_labels;

}  // namespace convlet::digits
