// Running a network over many images, a batch at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "convlet/predict.h"
#include "data/selection.h"
#include "layers/network.h"
#include "runtime/plan/memory.h"

namespace convlet {

/// Where a run's images come from.
struct Feed {
  DType pixels = DType::u8;
  int count = 0;
  /// Puts a batch into Region::images.
  std::function<void(Memory& memory, int first, int count)> write;

  /// These keep a reference to their argument.
  static Feed of(const Selection& selection);
  static Feed of(const Images& images);
  static Feed of(const Tensor& images, const TensorType& image);
};

/// Receives the probabilities of one pass over one batch, a row for each image.
using PassVisitor = std::function<void(int first_image, int pass, std::span<const float>)>;

/// The whole graph for one batch: with the loss and gradients in training, else with probabilities.
Graph batch_graph(const Architecture& architecture, Mode mode, int batch_size, DType pixels);

/// The plan for a full batch, and one for a short last batch, which is never padded.
class Batches {
 public:
  Batches(const Architecture& architecture, Mode mode, Feed feed, int batch_size, Device& device);

  int count() const { return divide_up(feed_.count, batch_size_); }
  RegionBytes bytes() const;

  /// Loads each batch in turn and calls visit(its plan, its first image, its size).
  void for_each(Memory& memory, const std::function<void(const Plan&, int, int)>& visit) const;

  /// Outside training. What comes before the first dropout runs once for all passes.
  void run_passes(Memory& memory, int passes, std::uint64_t seed, const PassVisitor& visit) const;

 private:
  Feed feed_;
  int batch_size_;
  int classes_;
  Plan full_;
  std::optional<Plan> last_;
};

/// Accuracy and loss, summed image by image.
class Score {
 public:
  void add(std::span<const float> probabilities, int label);
  Metrics metrics() const { return {right_ / count_, loss_ / count_}; }

 private:
  double count_ = 0;
  double right_ = 0;
  double loss_ = 0;
};

}  // namespace convlet
