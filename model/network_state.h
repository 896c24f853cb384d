#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "convlet/core/network.h"
#include "convlet/tensor.h"
#include "data/normalization.h"
#include "model/objective.h"
#include "runtime/plan/memory.h"

namespace convlet {

/// The flat buffers of Region::parameters and Region::statistics, on the host.
struct WeightValues {
  std::vector<float> parameters;
  std::vector<float> statistics;

  std::span<float> of(const Weight& weight);
  std::span<const float> of(const Weight& weight) const;
  bool all_finite() const;

  void read_from(const Memory& memory);
};

/// A network with its weights. It is a plain value, and belongs to no device.
struct NetworkState {
  /// Checks that the layers fit the image and the objective. `values` is left empty.
  NetworkState(ModelText text, ImageShape shape, std::shared_ptr<const Objective> trained_for,
               std::vector<LayerKind> own_layers = {});
  NetworkState(const NetworkState&) = default;
  NetworkState(NetworkState&&) = default;
  NetworkState& operator=(const NetworkState&) = default;
  NetworkState& operator=(NetworkState&&) = default;
  virtual ~NetworkState() = default;

  ImageShape shape() const {
    return {architecture.image.c, architecture.image.h, architecture.image.w};
  }
  /// A model with a prediction for each pixel takes any height and width.
  bool takes(ImageShape images) const {
    return architecture.per_pixel ? images.channels == shape().channels : images == shape();
  }
  std::size_t parameter_count(bool only_frozen = false) const;
  /// Under PyTorch's names and in its layouts.
  std::map<std::string, Tensor> tensors() const;
  bool has_dropout_before_max_pool() const;
  /// How many last features an image has, if any.
  int feature_count() const {
    return shape_graph.last_features ? shape_graph.last_features->type.size() : 0;
  }

  static void check_room_for_weights(std::size_t count);
  /// Zeros of the right sizes.
  WeightValues blank_values() const;
  /// The starting weights, drawn as each Weight::init says.
  WeightValues random_values(std::uint64_t seed) const;
  /// Gives a device the weights and the normalization.
  virtual void load_into(Memory& memory) const;
  /// Sets Architecture::frozen, and moves the weights to their new places.
  void set_frozen(const std::vector<std::string>& layers);

  /// Fails if MC dropout would give the same answer in every pass.
  void require_dropout() const;
  /// Fails unless the images have the model's shape and are finite.
  void check_images(const ImageView& images) const;
  /// Fails unless the tensor is (count, channels, height, width) for this model.
  ImageView view_of(const Tensor& images) const;

  std::string name = "the model";  // for messages: its file, if it came from one
  std::shared_ptr<const Objective> objective;
  Architecture architecture;
  Network shape_graph;  // built for one image, to tell the weights' names, shapes and places
  Normalization normalization;
  WeightValues values;
};

}  // namespace convlet
