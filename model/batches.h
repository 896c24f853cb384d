// Getting images into a device's memory, and probabilities out of it.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>

#include "convlet/predict.h"
#include "convlet/team.h"
#include "data/selection.h"
#include "layers/network.h"
#include "runtime/engine/fit.h"

namespace convlet {

/// Where a run's images come from.
struct Feed {
  DType pixels = DType::u8;
  int count = 0;
  /// Puts a batch into Region::images.
  std::function<void(Memory& memory, int first, int count)> write;
  std::uint32_t checksum = 0;  // of images that were read from files

  /// These keep a reference to the images.
  static Feed of(const Selection& selection);
  static Feed of(const Images& images);
  static Feed of(const ImageView& images);
};

/// Of a tensor of (count, channels, height, width).
ImageView view_of(const Tensor& images);

/// Receives the probabilities of one pass over one batch, a row for each image.
using PassVisitor = std::function<void(int first_image, int pass, std::span<const float>)>;

/// The sizes that occur when `count` is cut into parts of `size`. A short one is never padded.
std::set<int> part_sizes(int count, int size);

/// Fails for one below 1, and lowers one above the number of images.
int usable_batch_size(int batch_size, int count);

void add_inference_graphs(Graphs& graphs, const Architecture& architecture, Mode mode, DType pixels,
                          int count, int micro_batch_size);

/// What comes before the first dropout runs once for all passes.
void infer(Engine& engine, const Feed& feed, const Architecture& architecture, int passes,
           std::uint64_t seed, const PassVisitor& visit);

/// Accuracy and loss, summed image by image.
class Score {
 public:
  void add(std::span<const float> probabilities, int label);
  void add_up(Team& team);
  Metrics metrics() const { return {right_ / count_, loss_ / count_}; }

 private:
  double count_ = 0;
  double right_ = 0;
  double loss_ = 0;
};

}  // namespace convlet
