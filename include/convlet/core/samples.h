#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "convlet/tensor.h"

namespace convlet::core {

/// 8-bit images of one shape in memory, and perhaps a class for each.
struct Samples {
  ImageShape shape{};
  std::vector<std::uint8_t> pixels{};  ///< as (count, height, width, channels)
  std::vector<int> labels{};

  /// A pair of files in the format of MNIST, which may be gzipped. `labels` may be empty.
  static Samples read_idx(const std::filesystem::path& images,
                          const std::filesystem::path& labels = {});
  /// Opaque 8-bit PNG files of one size, all grey or all in colour, with their pixels as they are
  /// stored.
  static Samples read_png(const std::vector<std::filesystem::path>& files);
  /// The part of MNIST that is built into the library.
  static Samples training_digits();
  static Samples test_digits();

  std::size_t size() const;
  /// It points into `pixels`.
  ImageView images() const { return {pixels.data(), PixelType::uint8, size(), shape}; }
  /// Copies of all the samples, in an order that `seed` decides. The last batch may be short.
  std::vector<Samples> batches(int batch_size, std::uint64_t seed = 0) const;
};

}  // namespace convlet::core
