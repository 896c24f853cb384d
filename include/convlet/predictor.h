/// For many predictions from one model, as in a server or on a camera's frames.
///
///     convlet::Predictor predictor(convlet::Model::load("model.safetensors"), {.mc_samples = 50});
///     auto result = predictor.predict({pixels, convlet::PixelType::uint8, 1, {1, 28, 28}});
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "convlet/model.h"

namespace convlet {

/// Keeps a model of its own, the open device, the packed weights and the plan from call to call. It
/// plans again for another pixel type or a batch of a new size, and keeps the last few sizes. An
/// ensemble's members take turns on the device, and are planned for in every call.
///
/// One thread may use it at a time. The results are those of Model::predict.
class Predictor {
 public:
  /// It copies the ensemble too.
  explicit Predictor(Model model, const PredictOptions& options = {});
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;
  ~Predictor();

  /// With a `sink`, each prediction goes there as soon as it is known and not into the result, so
  /// that memory does not grow with the images.
  ///
  /// A view or a tensor has the model's shape, and is resized and inverted but not normalized.
  PredictResult predict(const ImageView& images, const PredictionSink& sink = {});
  PredictResult predict(const Tensor& images, const PredictionSink& sink = {});
  PredictResult predict(const Dataset& data, const PredictionSink& sink = {});
  /// Each input is an image file, a folder of them, or what Dataset::open takes.
  PredictResult predict_files(const std::vector<std::string>& inputs,
                              const PredictionSink& sink = {});
  PredictResult predict_inputs(const Inputs& inputs, const PredictionSink& sink = {});

  const Model& model() const;
  const DeviceInfo& device() const;
  /// PredictResult::sampling, without the standard error.
  Sampling sampling() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace convlet
