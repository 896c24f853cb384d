/// A classifier in the core: its graph, its plan, training steps and MC dropout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convlet/class_uncertainty.h"
#include "convlet/core/network.h"
#include "convlet/device.h"
#include "convlet/explain.h"
#include "convlet/optimizer.h"
#include "convlet/tensor.h"

namespace convlet::core {

struct ModelOptions {
  std::uint64_t seed = 0;  ///< for the starting weights
  /// Layers of your own, which the text may use beside the built-in ones.
  std::vector<LayerKind> layers{};
};

struct PredictOptions {
  int mc_samples = 0;  ///< passes of MC dropout. With 0 there is one pass, with dropout off
  std::uint64_t seed = 0;
  int batch_size = 128;
  DeviceOptions device{};
};

struct PredictResult {
  DeviceInfo device;
  std::vector<ClassUncertainty> predictions;
};

/// A network with its weights. It is a plain value, and belongs to no device.
class Model {
 public:
  /// `text` is in the model language, or names a built-in model or a file of such text.
  Model(const std::string& text, ImageShape shape, int classes, const ModelOptions& options = {});

  /// Opens a classifier of images, without its calibration and its record of training.
  /// `layers` are those of your own that it was made with.
  static Model load(const std::filesystem::path& path, std::vector<LayerKind> layers = {});
  /// Replaces the file atomically.
  void save(const std::filesystem::path& path) const;

  /// The model text, with its defaults written out.
  const std::string& text() const;
  ImageShape shape() const;
  int classes() const;
  /// Those of its file. A new model's are "0", "1" and so on.
  std::vector<std::string> class_names() const;
  /// A copy of every tensor, under PyTorch's names and in its layouts.
  std::map<std::string, Tensor> weights() const;

  /// The ops for one batch, before any rewrite or fusion. With Mode::train, the loss and the
  /// backward pass follow the forward pass.
  Graph graph(Mode mode, int batch_size) const;
  /// The plan for one batch, within the limits of `options.device`. Nothing is run.
  Explanation explain(const ExplainOptions& options = {}) const;
  /// Checks each parameter's gradient against finite differences, in double precision, on made-up
  /// weights and images.
  std::vector<GradientCheck> check_gradients() const;

  PredictResult predict(const ImageView& images, const PredictOptions& options = {}) const;

  Model(const Model& other);
  Model(Model&& other) noexcept;
  Model& operator=(Model other) noexcept;
  ~Model();

 private:
  friend class Trainer;
  struct State;
  explicit Model(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

struct TrainerOptions {
  Optimizer optimizer = Optimizer::adamw;
  double learning_rate = 0.001;          ///< unless a step gives its own
  double momentum = 0;                   ///< for SGD
  std::optional<double> weight_decay{};  ///< if unset, 0.01 for AdamW and otherwise 0
  std::uint64_t seed = 0;                ///< for the dropout masks
  DeviceOptions device{};
};

/// Of one batch, before the update and with dropout on.
struct StepResult {
  double loss = 0;
  double accuracy = 0;
};

/// Keeps a model of its own, and the optimizer's state, on the device from step to step.
class Trainer {
 public:
  explicit Trainer(Model model, const TrainerOptions& options = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// Forward, backward and update. Throws Diverged if the loss is not finite.
  StepResult step(const ImageView& images, std::span<const int> labels,
                  std::optional<double> learning_rate = {});

  /// With the weights as they are now. Call it again after further steps.
  const Model& model();
  const DeviceInfo& device() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace convlet::core
