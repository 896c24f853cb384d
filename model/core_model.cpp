// The core's public classes, which forward to the other files of this folder.
#include "convlet/core/model.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "layers/models/built_in.h"
#include "model/check/trial.h"
#include "model/explain.h"
#include "model/network_file.h"
#include "model/pass_statistics.h"
#include "model/runner.h"
#include "model/stepper.h"
#include "runtime/system/fail.h"

namespace convlet::core {
namespace {

std::shared_ptr<const Objective> softmax_over(std::int64_t classes) {
  constexpr int max_classes = 1 << 20;
  if (classes < 2 || classes > max_classes)
    fail("a model needs 2 to {} classes, not {}", max_classes, classes);
  return std::make_shared<SoftmaxObjective>(static_cast<int>(classes));
}

/// For images that are taken as they are, and classes that are named by their numbers.
Metadata plain_labelling(int classes) {
  nlohmann::json names;
  for (int i = 0; i < classes; ++i) names.push_back(std::to_string(i));
  return {{"classes", names.dump()},
          {"preprocessing", R"({"mean":[0.0],"pixel_range":[0,1],"std":[1.0]})"},
          {"resample", "bilinear"}};
}

std::vector<std::string> names_in(const std::string& classes) {
  return nlohmann::json::parse(classes).get<std::vector<std::string>>();
}

/// Bytes that were converted to floats, but not divided by 255, would give confident nonsense.
void refuse_unscaled_floats(const ImageView& images) {
  if (images.type != PixelType::float32 || images.shape.height * images.shape.width == 1) return;
  const std::span values(static_cast<const float*>(images.pixels),
                         images.count * image_type(images.shape).size());
  const auto is_byte = [](float x) { return x >= 0 && x <= 255 && x == std::floor(x); };
  if (std::ranges::all_of(values, is_byte) &&
      std::ranges::any_of(values, [](float x) { return x > 1; }))
    fail(
        "the pixels are floats, but hold whole numbers up to 255; divide them by 255, or give "
        "them as PixelType::uint8");
}

/// Fails for a model whose answers would be wrong without the application.
void require_plain_classifier(const NetworkFile& file, const std::string& name) {
  const auto json_of = [&](const char* key) {
    return file.has_entry(key) ? nlohmann::json::parse(file.entry(key)) : nlohmann::json::object();
  };
  const nlohmann::json preprocessing = json_of("preprocessing");
  const nlohmann::json spec = json_of("data_spec");
  const char* cause = nullptr;
  if (!file.is_convlet())
    cause = "holds only weights";
  else if (file.has_entry("objective"))
    cause = "does not predict one class for each image";
  else if (file.has_entry("members"))
    cause = "is an ensemble";
  else if (file.entry("input_shape").ends_with("x1x1") &&
           (spec.contains("table") || file.has_entry("table")))
    cause = "reads a table";
  else if (preprocessing.value("invert", false) || preprocessing.contains("number_scale") ||
           spec.contains("white"))
    cause = "inverts or rescales its images";
  if (cause != nullptr)
    fail("{} {}, which the core cannot run; open it with convlet::Model", name, cause);
}

}  // namespace

struct Model::State {
  NetworkState network;
  Metadata labelling;  // the entries of a model file that describe its images and classes
};

Model::Model(const std::string& text, ImageShape shape, int classes, const ModelOptions& options)
    : state_(std::make_unique<State>(
          State{{resolve_model(text), shape, softmax_over(classes), options.layers},
                plain_labelling(classes)})) {
  state_->network.values = state_->network.random_values(options.seed);
}

Model::Model(std::unique_ptr<State> state) : state_(std::move(state)) {}
Model::Model(const Model& other) : state_(std::make_unique<State>(*other.state_)) {}
Model::Model(Model&& other) noexcept = default;
Model::~Model() = default;

Model& Model::operator=(Model other) noexcept {
  std::swap(state_, other.state_);
  return *this;
}

Model Model::load(const std::filesystem::path& path, std::vector<LayerKind> layers) {
  const NetworkFile file(File::open(path), layers);
  std::size_t classes = 0;
  try {
    require_plain_classifier(file, path.string());
    classes = names_in(file.entry("classes")).size();
  } catch (const nlohmann::json::exception&) {
    file.damaged("its metadata cannot be read");
  }
  NetworkState network({file.entry("model"), path.string()},
                       ImageShape::parse(file.entry("input_shape")),
                       softmax_over(static_cast<std::int64_t>(classes)), std::move(layers));
  network.name = path.string();
  network.normalization = file.normalization();
  file.check_tensors_match(network.shape_graph.weights);  // before any memory is taken for them
  network.values = network.blank_values();
  file.read_weights(network.shape_graph.weights, network.values);

  Metadata labelling;
  if (file.entry(NetworkFile::format_key) != std::to_string(NetworkFile::format))
    labelling["resample"] = "draft";  // the one filter of the earlier formats
  for (const char* key :
       {"classes", "class_numbers", "preprocessing", "resample", "glyphs", "data_spec", "assumed"})
    if (file.has_entry(key)) labelling[key] = file.entry(key);
  return Model(std::make_unique<State>(State{std::move(network), std::move(labelling)}));
}

void Model::save(const std::filesystem::path& path) const {
  Metadata metadata = NetworkFile::description(state_->network);
  metadata.insert(state_->labelling.begin(), state_->labelling.end());
  write_safetensors(path, std::move(metadata), NetworkFile::tensors_of(state_->network));
}

const std::string& Model::text() const { return state_->network.shape_graph.full_text; }
ImageShape Model::shape() const { return state_->network.shape(); }
int Model::classes() const { return state_->network.architecture.outputs; }
std::vector<std::string> Model::class_names() const {
  return names_in(state_->labelling.at("classes"));
}
std::map<std::string, Tensor> Model::weights() const { return state_->network.tensors(); }

Graph Model::graph(Mode mode, int batch_size) const {
  Network built =
      build_network(state_->network.architecture, mode, usable_batch_size(batch_size, batch_size));
  state_->network.objective->finish(built, batch_size, false);
  return std::move(built.graph);
}

Explanation Model::explain(const ExplainOptions& options) const {
  return convlet::explain(state_->network, DType::u8, options);
}

std::vector<GradientCheck> Model::check_gradients() const {
  return convlet::check_gradients(state_->network.architecture, *state_->network.objective, 3);
}

PredictResult Model::predict(const ImageView& images, const PredictOptions& options) const {
  const NetworkState& network = state_->network;
  network.check_images(images);
  refuse_unscaled_floats(images);
  if (options.mc_samples < 0)
    fail_option("mc_samples", "the number of passes must be 0 or more, not {}", options.mc_samples);
  if (options.mc_samples > 0) network.require_dropout();

  const std::size_t width = classes();
  std::vector<PassStatistics> sums;
  const auto add_pass = [&](int first, int /*pass*/, std::span<const float> rows) {
    for (std::size_t i = 0; i < rows.size() / width; ++i)
      sums[first + i].add(rows.subspan(i * width, width));
  };
  Runner runner(options.device, options.batch_size);
  const Passes passes{.count = std::max(options.mc_samples, 1), .seed = options.seed};
  runner.expect({.samples = static_cast<double>(images.count), .passes = passes.count});
  runner.with_cpu_fallback([&] {
    sums.assign(images.count, PassStatistics(width));
    runner.run(network, options.mc_samples > 0 ? Mode::sample : Mode::evaluate, Feed::of(images),
               passes, add_pass);
  });

  PredictResult result{runner.device(), {}};
  for (const PassStatistics& sample : sums) result.predictions.push_back(sample.summary());
  return result;
}

struct Trainer::State {
  State(Model own, const TrainerOptions& options)
      : model(std::move(own)),
        stepper(model.state_->network,
                UpdateRule({options.optimizer, options.learning_rate, options.momentum,
                            options.weight_decay, Schedule::constant, options.seed}),
                options.device) {}

  Model model;
  Stepper stepper;
};

Trainer::Trainer(Model model, const TrainerOptions& options)
    : state_(std::make_unique<State>(std::move(model), options)) {}
Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

StepResult Trainer::step(const ImageView& images, std::span<const int> labels,
                         std::optional<double> learning_rate) {
  state_->model.state_->network.check_images(images);
  refuse_unscaled_floats(images);
  const StepScores scores = state_->stepper.step(images, labels, learning_rate);
  return {scores.loss, scores.score};
}

const Model& Trainer::model() {
  state_->stepper.fetch_weights();
  return state_->model;
}

const DeviceInfo& Trainer::device() const { return state_->stepper.device(); }

}  // namespace convlet::core
