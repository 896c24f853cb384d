#include "convlet/predictor.h"

#include "app/analysis/predict.h"
#include "app/api/access.h"

namespace convlet {

struct Predictor::Impl {
  Impl(Model own, PredictOptions options)
      : model(std::move(own)),
        ensemble(options.ensemble.begin(), options.ensemble.end()),
        sampler([&] {
          options.ensemble.assign(ensemble.begin(), ensemble.end());
          return Sampler(ensemble_of(model, options), options);
        }()) {}

  Model model;
  std::vector<Model> ensemble;
  Sampler sampler;
};

Predictor::Predictor(Model model, const PredictOptions& options)
    : impl_(std::make_unique<Impl>(std::move(model), options)) {}
Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

PredictResult Predictor::predict(const ImageView& images, const PredictionSink& sink) {
  return convlet::predict(impl_->sampler, images, sink);
}
PredictResult Predictor::predict(const Tensor& images, const PredictionSink& sink) {
  return predict(state_of(impl_->model).view_of(images), sink);
}
PredictResult Predictor::predict(const Dataset& data, const PredictionSink& sink) {
  const Dataset rows = read_for(impl_->model, data, impl_->sampler.options().on_warning);
  return convlet::predict(impl_->sampler, rows.impl(), sink);
}
PredictResult Predictor::predict_files(const std::vector<std::string>& inputs,
                                       const PredictionSink& sink) {
  return predict_inputs({inputs}, sink);
}
PredictResult Predictor::predict_inputs(const Inputs& inputs, const PredictionSink& sink) {
  return convlet::predict_inputs(impl_->sampler, inputs, sink);
}

const Model& Predictor::model() const { return impl_->model; }
const DeviceInfo& Predictor::device() const { return impl_->sampler.device(); }
Sampling Predictor::sampling() const {
  return impl_->sampler.sampling(impl_->sampler.mc_samples());
}

}  // namespace convlet
