// Getting images into a device's memory, and predictions out of it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>

#include "data/images.h"
#include "model/objective.h"
#include "runtime/engine/fit.h"

namespace convlet {

/// Writes whole samples to a region, from its byte `first` on, with their missing numbers filled
/// in.
void write_samples(Memory& memory, Region region, std::span<const std::uint8_t> samples,
                   std::size_t first = 0);

/// Where a run's images come from.
struct Feed {
  DType pixels = DType::u8;
  int count = 0;
  /// Puts a batch into Region::images.
  std::function<void(Memory& memory, int first, int count)> write;
  std::uint32_t checksum = 0;  // of images that were read from files
  /// For a model that takes any size. If unset, they have the model's own shape.
  std::optional<ImageShape> shape{};

  /// These keep a reference to the images.
  static Feed of(const Images& images, std::span<const int> indices);
  static Feed of(const Images& images);
  static Feed of(const ImageView& images);
  /// Some of these images. It keeps a reference to this.
  Feed part(int first, int size) const;
};

/// Receives the results of one pass over one batch, a row for each image.
using PassVisitor = std::function<void(int first_image, int pass, std::span<const float>)>;

/// How many values a prediction has, for an image of this shape or else of the model's own.
inline int results_per_image(const Architecture& model, std::optional<ImageShape> shape = {}) {
  const TensorType image = shape ? image_type(*shape) : model.image;
  return model.outputs * (model.per_pixel ? image.h * image.w : 1);
}

/// The sizes that occur when `count` is cut into parts of `size`. A short one is never padded.
std::set<int> part_sizes(int count, int size);

/// Fails for one below 1, and lowers one above the number of images.
int usable_batch_size(int batch_size, int count);

/// What a plan also computes with dropout off. It shares the layers before the first dropout with
/// the passes of MC dropout. Region::features gets both, the features first.
struct SideOutputs {
  bool features = false;  // Network::last_features
  bool single_pass = false;

  /// Where the single pass starts in that region, after this many numbers of features.
  int single_pass_offset(int feature_values) const {
    constexpr int alignment = 64;
    return features ? divide_up(feature_values, alignment) * alignment : 0;
  }
  bool operator==(const SideOutputs&) const = default;
};

void add_inference_graphs(Graphs& graphs, const Architecture& architecture,
                          const Objective& objective, Mode mode, DType pixels, int count,
                          int micro_batch_size, SideOutputs sides = {});

/// For the same sizes.
void add_tally_graphs(Graphs& graphs, int classes, int count, int micro_batch_size);

struct Passes {
  int count = 1;
  std::uint64_t seed = 0;
  std::function<bool()> should_stop{};
  /// If the engine can tally the passes itself, this gets rows as op::Tally makes them, once for
  /// each batch, in place of the passes' results.
  PassVisitor visit_tallies{};
  /// Called once for each batch, before its passes.
  std::function<void(int first_image, int images)> on_batch{};
};

/// What comes before the first dropout runs once for all passes. Region::results has `width` values
/// for each image.
void infer(Engine& engine, const Feed& feed, int width, const Passes& passes,
           const PassVisitor& visit, PlanKey::Role role = PlanKey::inference);

}  // namespace convlet
