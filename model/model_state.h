#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convlet/model.h"
#include "data/selection.h"
#include "data/statistics.h"
#include "layers/network.h"
#include "model/fingerprints.h"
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

/// An epoch without its timings, so that the same training gives the same file.
struct EpochRecord {
  Metrics training;
  std::optional<Metrics> validation;
};

/// How files become the model's images. The device then normalizes them.
struct Preparation {
  Resize resize = Resize::stretch;
  bool invert = false;
  Background background = Background::mixed;  // of the training images, once inverted
};

struct Model::Impl {
  /// Checks the model text against the shape and the classes. `values` is left empty.
  Impl(ModelText text, ImageShape shape, std::vector<std::string> class_names);

  /// Zeros of the right sizes.
  WeightValues blank_values() const;
  /// Fails if MC dropout would give the same answer in every pass.
  void require_dropout() const;
  /// Gives a device the weights and the normalization.
  void load_into(Memory& memory) const;
  void check_shape(const Dataset::Impl& data) const;
  /// Fails unless they have the model's shape and are finite.
  void check_images(const Tensor& images) const;
  /// The model's index for each class of the data. Fails if the data does not suit the model.
  std::vector<int> class_indices(const Dataset::Impl& data) const;
  ImageShape shape() const {
    return {architecture.image.c, architecture.image.h, architecture.image.w};
  }

  std::string name = "the model";  // for messages: its file, if it came from one
  Architecture architecture;
  Classes classes;
  Preparation preparation;
  Normalization normalization;
  Network outline;  // for one image; it tells the weights' names, shapes and places
  WeightValues values;
  std::string origin;  // the checksum of the file that the weights came from, if any
  std::optional<HoldOut> hold_out;
  std::vector<EpochRecord> history;
  Fingerprints trained_on;
  std::optional<Calibration> calibration;
  Fingerprints calibrated_on;
};

}  // namespace convlet
