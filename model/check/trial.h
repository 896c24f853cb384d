// Runs a few layers once on made-up numbers, so that devices can be compared with the reference.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convlet/explain.h"
#include "convlet/tensor.h"
#include "model/objective.h"
#include "runtime/plan/memory.h"

namespace convlet {

/// The layers are followed by `flatten dense`, unless they class each pixel.
struct TrialCase {
  const char* name;
  ImageShape shape;
  int batch_size;
  const char* layers;
  const char* frozen = "";
  bool per_pixel = false;

  Architecture architecture() const;
  /// Three classes.
  const Objective& objective() const;
};

/// A case, planned and loaded with weights, images and labels that depend on nothing else.
class Trial {
 public:
  /// Without fusion, the graph is not rewritten either.
  Trial(const Architecture& architecture, const Objective& objective, int batch_size, Mode mode,
        Device& device, const PlanOptions& options = {});
  Trial(const TrialCase& layers, Mode mode, Device& device, const PlanOptions& options = {})
      : Trial(layers.architecture(), layers.objective(), layers.batch_size, mode, device, options) {
  }

  using Outcome = std::vector<std::pair<std::string, std::vector<float>>>;

  /// Has the device record the plans, as it does for real work, so that outcome() replays them.
  void dry_run();
  /// Runs the plan, then two steps of each optimizer if it is training. Returns all that they
  /// wrote, a tensor at a time.
  Outcome outcome();

  Network network;
  std::vector<Plan> plans;  // the network's, then the optimizers'
  Memory memory;

 private:
  void load();

  int image_size_;
  bool on_host_;
  friend std::string disagreement(Trial& trial, const Outcome& expected, float slack);
};

/// Compares each parameter's gradient with finite differences, on the reference device.
std::vector<GradientCheck> check_gradients(const Architecture& architecture,
                                           const Objective& objective, int batch_size);

/// The largest difference, relative to the largest value. NaN counts as infinite.
float relative_error(std::span<const float> actual, std::span<const float> expected);

/// The first element that differs by more than rounding. Empty if none does.
std::string difference(std::span<const float> actual, std::span<const float> expected, bool on_host,
                       float slack = 1);

/// Says where an outcome differs from the reference's by more than rounding. Empty if nowhere.
/// `slack` multiplies what counts as rounding.
std::string disagreement(Trial& trial, const Trial::Outcome& expected, float slack = 1);
std::string disagreement(const Trial::Outcome& actual, const Trial::Outcome& expected, bool on_host,
                         float slack = 1);

}  // namespace convlet
