#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convlet/model.h"
#include "data/selection.h"
#include "layers/network.h"
#include "runtime/plan/memory.h"
#include "training/fingerprints.h"

namespace convlet {

/// The flat buffers of Region::parameters and Region::statistics, on the host.
struct WeightValues {
  std::vector<float> parameters;
  std::vector<float> statistics;

  std::span<float> of(const Weight& weight);
  std::span<const float> of(const Weight& weight) const;
  bool all_finite() const;

  void write_to(Memory& memory) const;
  void read_from(const Memory& memory);
};

/// An epoch without its timings, so that the same training gives the same file.
struct EpochRecord {
  Metrics training;
  std::optional<Metrics> validation;
};

struct Model::Impl {
  /// Checks the model text against the shape and the classes. `values` is left empty.
  Impl(ModelText text, ImageShape shape, std::vector<std::string> class_names);

  /// Zeros of the right sizes.
  WeightValues blank_values() const;
  /// Fails if MC dropout would give the same answer in every pass.
  void require_dropout() const;

  std::string name = "the model";  // for messages: its file, if it came from one
  Architecture architecture;
  std::vector<std::string> classes;
  Network outline;  // for one image; it tells the weights' names, shapes and places
  WeightValues values;
  std::optional<HoldOut> hold_out;
  std::vector<EpochRecord> history;
  Fingerprints trained_on;
  std::optional<Calibration> calibration;
  Fingerprints calibrated_on;
};

}  // namespace convlet
