#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "convlet/bench.h"
#include "convlet/calibrate.h"
#include "convlet/dataset.h"
#include "convlet/evaluate.h"
#include "convlet/explain.h"
#include "convlet/heatmap.h"
#include "convlet/model_options.h"
#include "convlet/predict.h"
#include "convlet/tensor.h"

namespace convlet {

struct ModelState;

/// A network with its weights, input shape and class names. It is a plain value, and belongs to no
/// device.
class Model {
 public:
  /// `model` is a built-in's name, text in the model language, or the path of a file of such text.
  /// If it is empty, the model is that of `options.weights`, or else the default one.
  static Model create(const std::string& model, const Dataset& data,
                      const ModelOptions& options = {});
  static Model create(const std::string& model, ImageShape shape, std::vector<std::string> classes,
                      const ModelOptions& options = {});
  static std::vector<std::string> built_ins();
  /// How to open data for a model that is yet to be created, as far as its weights tell.
  static DatasetOptions data_options_for(const std::string& model, const ModelOptions& options);
  /// A file of ImageNet weights for a built-in model such as "resnet18". It is downloaded the first
  /// time.
  static std::filesystem::path pretrained_weights(
      const std::string& model, const std::function<void(const LoadProgress&)>& on_progress = {});

  static Model assemble(const ModelParts& parts);

  static Model load(const std::filesystem::path& path);
  /// Replaces the file atomically: whatever happens, it is either the old one or the new one.
  void save(const std::filesystem::path& path) const;
  /// The same, but another file at that path is kept under a numbered name, such as
  /// model.1.safetensors. `on_warning` is told of that.
  void save_keeping_earlier(const std::filesystem::path& path,
                            const std::function<void(const std::string&)>& on_warning = {}) const;
  /// As load and save, with the file's bytes in memory.
  static Model from_bytes(std::string bytes);
  std::string to_bytes() const;

  /// Writes a file for other runtimes, and returns what its caller must still do.
  ExportResult export_onnx(const std::filesystem::path& path,
                           const ExportOptions& options = {}) const;

  /// Sets which layers training does not update: "backbone", a kind such as "batchnorm", a name,
  /// or the part of one before a dot. All others learn. It is not saved with the model.
  void freeze(const std::vector<std::string>& layers);

  /// The model text, with every default written out.
  const std::string& text() const;
  ImageShape shape() const;
  ObjectiveKind objective() const;
  /// These two are as in Dataset.
  const std::vector<std::string>& classes() const;
  const std::vector<std::string>& target_names() const;
  /// More than 1 for a deep ensemble. Its text, weights and parameter count are one member's.
  int members() const;
  /// How to open data so that its images are prepared as the training images were.
  DatasetOptions data_options() const;
  /// How its training data was read.
  DataSpec data_spec() const;
  const ImportAssumptions& assumed() const;
  /// A copy of every tensor, under PyTorch's names and in its layouts.
  std::map<std::string, Tensor> weights() const;
  std::size_t parameter_count() const;
  std::size_t frozen_parameter_count() const;
  /// True if it has dropout before max pooling. A single pass with dropout off then approximates
  /// the mean of many passes poorly.
  bool needs_mc_dropout() const;

  /// Each call opens the device and plans anew; for many calls, make a Predictor.
  /// The images must be as Dataset::images gives them: resized and inverted, but not normalized.
  PredictResult predict(const Tensor& images, const PredictOptions& options = {}) const;
  PredictResult predict(const Dataset& data, const PredictOptions& options = {}) const;
  /// Each input is an image file, a folder of them, or what Dataset::open takes.
  PredictResult predict_files(const std::vector<std::string>& inputs,
                              const PredictOptions& options = {}) const;

  /// Class activation maps for each image.
  Heatmaps heatmaps(const Inputs& inputs, const PredictOptions& options = {},
                    const HeatmapOptions& wanted = {}) const;

  /// Scores only samples that the model was not trained on, unless Split::train or Split::all is
  /// named. Split::validation, for data that has none, is the samples that training held out.
  Evaluation evaluate(const Dataset& data, const PredictOptions& options = {},
                      const EvaluateOptions& extras = {}) const;

  /// Fits a temperature and prediction sets, or thresholds for labels, or intervals for numbers,
  /// and any rules that `wanted` asks for. They replace any earlier ones, and predict and evaluate
  /// use them until the model is trained again. It takes only samples that
  /// the model was not trained on, or else the predictions of its folds, and fails if it has
  /// neither.
  CalibrateResult calibrate(const Dataset& data, const PredictOptions& options = {},
                            const CalibrateOptions& wanted = {});
  const std::optional<Calibration>& calibration() const;

  /// The curves of its loss and error in training, as a page of HTML that needs no other file.
  std::string training_curves() const;
  /// Plans one batch, and runs nothing.
  Explanation explain(const ExplainOptions& options = {}) const;
  /// Checks each learnt tensor's gradient against finite differences, in double precision, on
  /// made-up weights and images.
  std::vector<GradientCheck> check_gradients() const;
  /// A PNG of a layer's filters, or of the first layer's. Grey stands for 0.
  void save_filters(const std::filesystem::path& path, const std::string& layer = {}) const;
  /// A PNG of what each step makes of one image, a row of channels each. Returns the rows' titles.
  std::vector<std::string> save_activations(const std::filesystem::path& path,
                                            const Tensor& image) const;
  /// Times a copy of the model on the training images, with Adam.
  Benchmark bench(const Dataset& data, const BenchOptions& options = {}) const;

  /// A copy has weights of its own.
  Model(const Model& other);
  Model(Model&& other) noexcept;
  Model& operator=(Model other) noexcept;
  ~Model();

 private:
  friend struct ModelAccess;
  explicit Model(ModelState state);

  std::unique_ptr<ModelState> state_;
};

}  // namespace convlet
