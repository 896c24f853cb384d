#include <algorithm>
#include <cmath>
#include <utility>

#include "layers/catalog.h"
#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"
#include "training/pretrained.h"

namespace convlet {
namespace {

constexpr const char* default_model = "small-cnn";

TensorType checked_image_type(ImageShape shape) {
  if (std::min({shape.channels, shape.height, shape.width}) < 1 ||
      1.0 * shape.channels * shape.height * shape.width > max_image_values)
    fail("a model cannot take images of {}; they need 1 to {} values", shape.to_string(),
         max_image_values);
  return image_type(shape);
}

WeightValues starting_values(const Model::Impl& model, std::uint64_t seed) {
  WeightValues values = model.blank_values();
  std::uint32_t index = 0;
  for (const Weight& weight : model.outline.weights) {
    RandomStream random(seed, RandomStream::Purpose::weights, index++);
    for (float& value : values.of(weight))
      value =
          weight.init.centre + weight.init.spread * static_cast<float>(2 * random.uniform() - 1);
  }
  return values;
}

Normalization given_normalization(const ModelOptions& options, int channels) {
  Normalization result;
  const auto take = [&](const std::vector<double>& given, float* to, const char* what,
                        double least) {
    if (given.size() > 1 && (std::ssize(given) != channels || channels != Normalization::channels))
      fail("the {} has {} numbers, but the images have {} channels; give one number", what,
           given.size(), channels);
    for (int c = 0; c < Normalization::channels && !given.empty(); ++c) {
      const double value = given[c % given.size()];
      if (!(value >= least && value <= 1))
        fail("the {} cannot be {}; give it for pixels from 0 to 1", what, value);
      to[c] = static_cast<float>(value);
    }
  };
  take(options.mean, result.mean, "mean", 0);
  take(options.standard_deviation, result.deviation, "standard deviation", 1e-6);
  return result;
}

DatasetOptions data_options_of(const Model::Impl& model) {
  return {.shape = model.shape(),
          .resize = model.preparation.resize,
          .invert = model.preparation.invert};
}

}  // namespace

std::span<float> WeightValues::of(const Weight& weight) {
  return std::span(weight.home.region == Region::parameters ? parameters : statistics)
      .subspan(weight.home.offset, weight.type.size());
}

std::span<const float> WeightValues::of(const Weight& weight) const {
  return std::span(weight.home.region == Region::parameters ? parameters : statistics)
      .subspan(weight.home.offset, weight.type.size());
}

bool WeightValues::all_finite() const {
  const auto finite = [](float value) { return std::isfinite(value); };
  return std::ranges::all_of(parameters, finite) && std::ranges::all_of(statistics, finite);
}

// A job that runs only some layers has room only up to the last weight that it uses.
void WeightValues::write_to(Memory& memory) const {
  for (const auto& [region, values] :
       {std::pair{Region::parameters, std::span(parameters)}, {Region::statistics, statistics}})
    memory.write(region, values.first(std::min(values.size(), memory.size(region))));
}

void WeightValues::read_from(const Memory& memory) {
  for (const auto& [region, values] :
       {std::pair{Region::parameters, std::span(parameters)}, {Region::statistics, statistics}})
    memory.read(region, values.first(std::min(values.size(), memory.size(region))));
}

Model::Impl::Impl(ModelText text, ImageShape shape, std::vector<std::string> class_names)
    : architecture{std::move(text), checked_image_type(shape),
                   static_cast<int>(class_names.size())},
      classes{std::move(class_names)} {
  check_class_names(classes.names);
  check_storable(classes.names);
  outline = build_network(architecture, Mode::evaluate, 1, DType::real);
}

WeightValues Model::Impl::blank_values() const {
  const std::size_t bytes = sizeof(float) * outline.parameter_size;
  if (bytes > usable_memory() / 2)
    fail("the model's weights alone take {} of the {} of memory; use smaller layers",
         format_bytes(bytes), format_bytes(usable_memory()));
  return {std::vector<float>(outline.parameter_size), std::vector<float>(outline.statistics_size)};
}

void Model::Impl::require_dropout() const {
  if (outline.dropout_layers == 0)
    fail(
        "MC dropout needs dropout, and {} has none; train a model with a layer such as "
        "dropout(0.25), or leave out --mc-samples",
        name);
}

void Model::Impl::check_shape(const Dataset::Impl& data) const {
  if (data.shape != shape())
    fail("{} has images of {}, but the model takes {}; open it with Model::data_options", data.name,
         data.shape.to_string(), shape().to_string());
}

void Model::Impl::check_images(const Tensor& images) const {
  TensorType wanted = architecture.image;
  wanted.n = images.shape().empty() ? 0 : static_cast<int>(images.shape()[0]);
  if (images.shape() != wanted.dimensions())
    fail("the model takes a tensor of Nx{}, not {}", shape().to_string(),
         to_string(images.shape()));
  if (!std::ranges::all_of(images.values(), [](float pixel) { return std::isfinite(pixel); }))
    fail("the images hold a value that is not finite; give pixels from 0 to 1");
}

std::vector<int> Model::Impl::class_indices(const Dataset::Impl& data) const {
  check_shape(data);
  if (data.classes.names.empty()) fail("{} has no labels, so it can only be predicted", data.name);
  return classes.match(data.classes.names, data.name, "the model");
}

Model Model::create(const std::string& model, const Dataset& data, const ModelOptions& options) {
  if (data.classes().size() < 2)
    fail(
        "{} has {}; a model needs at least two classes to choose from, such as a subfolder for "
        "each",
        data.impl().name,
        data.classes().empty() ? "no labels"
                               : fmt::format("only one class, '{}'", printable(data.classes()[0])));
  if (options.normalize && !(options.mean.empty() && options.standard_deviation.empty()))
    fail(
        "the mean and standard deviation are both given and to be measured; leave out --normalize");
  ModelOptions given = options;
  given.normalize = false;
  Model created = create(model, data.shape(), data.classes(), given);
  Impl& impl = created.impl();
  const Images& images = data.impl()[Split::train].images;
  impl.classes = data.impl().classes;
  impl.preparation = {data.impl().resize, data.impl().inverted, usual_background(images)};
  if (options.normalize) impl.architecture.normalization = normalization_of(images);
  return created;
}

Model Model::create(const std::string& model, ImageShape shape, std::vector<std::string> classes,
                    const ModelOptions& options) {
  if (options.normalize)
    fail("normalizing takes a data set to measure; give one, or a mean and standard deviation");
  const std::optional<ModelFile> file =
      options.weights.empty() ? std::nullopt : std::make_optional<ModelFile>(options.weights);
  const bool inherits = file && file->is_convlet();
  const ModelText base = model.empty() && inherits
                             ? file->text()
                             : ModelText::resolve(model.empty() ? default_model : model);
  Impl impl(options.head.empty() ? base : base.with_head(options.head), shape, std::move(classes));
  impl.values = starting_values(impl, options.seed);
  if (file) {
    take_weights(*file, base, options, impl);
    impl.trained_on = file->trained_on();
    impl.origin = file->checksum();
    if (is_imagenet_base(base)) impl.architecture.normalization = imagenet_normalization;
    file->read_preprocessing(impl);
  }
  if (!options.mean.empty() || !options.standard_deviation.empty())
    impl.architecture.normalization = given_normalization(options, shape.channels);
  return Model(std::move(impl));
}

DatasetOptions Model::data_options_for(const std::string& model, const ModelOptions& options) {
  if (options.weights.empty()) return {};
  const ModelFile file(options.weights);
  if (file.is_convlet()) return data_options_of(file.model());
  return !model.empty() && is_imagenet_base(ModelText::resolve(model)) ? imagenet_images
                                                                       : DatasetOptions{};
}

void Model::freeze(const std::vector<std::string>& layers) {
  Architecture architecture = impl_->architecture;
  const auto outline_with = [&](std::vector<std::string> frozen) {
    architecture.frozen = std::move(frozen);
    return build_network(architecture, Mode::evaluate, 1, DType::real);
  };
  for (const std::string& layer : layers)
    if (std::ranges::none_of(outline_with({layer}).weights, &Weight::frozen))
      fail(
          "the model has no weights in '{}' to freeze; give backbone, batchnorm, or layers as "
          "`convlet explain` names them",
          printable(layer));
  Network outline = outline_with(layers);
  if (outline.parameter_size == 0)
    fail("with every layer frozen, the model has nothing to learn; freeze fewer");

  WeightValues values{std::vector<float>(outline.parameter_size),
                      std::vector<float>(outline.statistics_size)};
  for (std::size_t i = 0; i < outline.weights.size(); ++i)
    std::ranges::copy(impl_->values.of(impl_->outline.weights[i]),
                      values.of(outline.weights[i]).begin());
  impl_->architecture = std::move(architecture);
  impl_->outline = std::move(outline);
  impl_->values = std::move(values);
}

DatasetOptions Model::data_options() const { return data_options_of(*impl_); }

std::vector<std::string> Model::built_ins() { return built_in_model_names(); }

Model Model::load(const std::filesystem::path& path) { return Model(ModelFile(path).model()); }

void Model::save(const std::filesystem::path& path) const { write_model(path, *impl_); }

const std::string& Model::text() const { return impl_->outline.full_text; }

ImageShape Model::shape() const { return impl_->shape(); }

const std::vector<std::string>& Model::classes() const { return impl_->classes.names; }

const std::optional<Calibration>& Model::calibration() const { return impl_->calibration; }

std::map<std::string, Tensor> Model::weights() const {
  std::map<std::string, Tensor> tensors;
  for (const Weight& weight : impl_->outline.weights) {
    Tensor& tensor =
        tensors[weight.name] = {weight.type.dimensions(), std::vector<float>(weight.type.size())};
    to_channels_first(weight.type, impl_->values.of(weight).data(), tensor.values().data());
  }
  return tensors;
}

std::size_t Model::parameter_count() const {
  std::size_t count = 0;
  for (const Weight& weight : impl_->outline.weights)
    if (!weight.is_statistic) count += weight.type.size();
  return count;
}

std::size_t Model::frozen_parameter_count() const {
  std::size_t count = 0;
  for (const Weight& weight : impl_->outline.weights)
    if (!weight.is_statistic && weight.frozen) count += weight.type.size();
  return count;
}

Model::Model(Impl impl) : impl_(std::make_unique<Impl>(std::move(impl))) {}
Model::Model(const Model& other) : Model(*other.impl_) {}
Model::Model(Model&& other) noexcept = default;
Model::~Model() = default;

Model& Model::operator=(Model other) noexcept {
  impl_.swap(other.impl_);
  return *this;
}

}  // namespace convlet
