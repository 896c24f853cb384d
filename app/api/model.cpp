// The members of Model that are not here are in app/analysis, app/create, app/onnx and app/report.
#include "app/analysis/calibration.h"
#include "app/analysis/evaluate.h"
#include "app/analysis/predict.h"
#include "app/api/access.h"
#include "app/audit/audit.h"
#include "app/create/create.h"
#include "app/diagnose/inspect.h"
#include "app/files/earlier_model.h"
#include "app/tasks/fitting.h"
#include "app/training/train.h"
#include "convlet/setup.h"
#include "layers/models/built_in.h"

namespace convlet {

Model::Model(ModelState state) : state_(std::make_unique<ModelState>(std::move(state))) {}
Model::Model(const Model& other) : Model(*other.state_) {}
Model::Model(Model&& other) noexcept = default;
Model::~Model() = default;

Model& Model::operator=(Model other) noexcept {
  state_.swap(other.state_);
  return *this;
}

Model Model::create(const std::string& model, const Dataset& data, const ModelOptions& options) {
  return Model(create_model(model, data.impl(), options));
}
std::vector<std::string> Model::built_ins() { return built_in_model_names(); }
std::filesystem::path Model::pretrained_weights(
    const std::string& model, const std::function<void(const LoadProgress&)>& on_progress) {
  return fetch(backbone_named(model).weights, {.on_progress = on_progress});
}

Model Model::load(const std::filesystem::path& path) { return Model(ModelFile(path).model()); }
void Model::save(const std::filesystem::path& path) const { write_model(path, *state_); }
void Model::save_keeping_earlier(const std::filesystem::path& path,
                                 const std::function<void(const std::string&)>& on_warning) const {
  convlet::save_keeping_earlier(*state_, path, on_warning);
}
Model Model::from_bytes(std::string bytes) {
  return Model(
      ModelFile(File::in_memory("the model", std::make_shared<std::string>(std::move(bytes))))
          .model());
}
std::string Model::to_bytes() const { return model_bytes(*state_); }

void Model::freeze(const std::vector<std::string>& layers) { state_->freeze(layers); }
const std::string& Model::text() const { return state_->shape_graph.full_text; }
ImageShape Model::shape() const { return state_->shape(); }
ObjectiveKind Model::objective() const { return state_->kind(); }
const std::vector<std::string>& Model::classes() const {
  return state_->targets.class_names(objective());
}
const std::vector<std::string>& Model::target_names() const {
  return state_->targets.column_names(objective());
}
int Model::members() const { return static_cast<int>(state_->members.size()) + 1; }
DataSpec Model::data_spec() const { return state_->data_spec(); }
const ImportAssumptions& Model::assumed() const { return state_->assumed; }
DatasetOptions Model::data_options() const { return state_->data_options(); }
std::map<std::string, Tensor> Model::weights() const { return state_->tensors(); }
std::size_t Model::parameter_count() const { return state_->parameter_count(); }
std::size_t Model::frozen_parameter_count() const { return state_->parameter_count(true); }
bool Model::needs_mc_dropout() const { return state_->has_dropout_before_max_pool(); }
const std::optional<Calibration>& Model::calibration() const { return state_->fitted.calibration; }

PredictResult Model::predict(const Tensor& images, const PredictOptions& options) const {
  const ImageView view = state_->view_of(images);
  Sampler sampler(ensemble_of(*this, options), options);
  return convlet::predict(sampler, view, {});
}
PredictResult Model::predict(const Dataset& data, const PredictOptions& options) const {
  Sampler sampler(ensemble_of(*this, options), options);
  return convlet::predict(sampler, read_for(*this, data, options.on_warning).impl(), {});
}
PredictResult Model::predict_files(const std::vector<std::string>& inputs,
                                   const PredictOptions& options) const {
  Sampler sampler(ensemble_of(*this, options), options);
  return convlet::predict_inputs(sampler, {inputs}, {});
}
Evaluation Model::evaluate(const Dataset& data, const PredictOptions& options,
                           const EvaluateOptions& extras) const {
  return convlet::evaluate(ensemble_of(*this, options),
                           read_for(*this, data, options.on_warning, extras.by).impl(), options,
                           extras);
}
CalibrateResult Model::calibrate(const Dataset& data, const PredictOptions& options,
                                 const CalibrateOptions& wanted) {
  return convlet::calibrate(*state_, read_for(*this, data, options.on_warning).impl(), options,
                            wanted);
}

Explanation Model::explain(const ExplainOptions& options) const {
  return convlet::explain(*state_, dtype_of(state_->preparation.pixels.value_or(PixelSpec{}).type),
                          options);
}
std::vector<GradientCheck> Model::check_gradients() const {
  ModelState exact = *state_;
  exact.task().training.use_exact_gradient(exact);
  return convlet::check_gradients(exact.architecture, *exact.objective, 3);
}
void Model::save_filters(const std::filesystem::path& path, const std::string& layer) const {
  convlet::save_filters(*state_, path, layer);
}
std::vector<std::string> Model::save_activations(const std::filesystem::path& path,
                                                 const Tensor& image) const {
  return convlet::save_activations(*state_, path, image);
}
Benchmark Model::bench(const Dataset& data, const BenchOptions& options) const {
  return convlet::bench(*state_, data, options);
}

TrainResult train(Model& model, const Dataset& data, const TrainOptions& options) {
  return train(state_of(model), read_for(model, data, options.callbacks.on_warning).impl(),
               options);
}

Audit audit(const Setup& setup, const AuditOptions& options) {
  return audit(state_of(setup.model), setup.data.impl(), setup.training, options);
}

}  // namespace convlet
