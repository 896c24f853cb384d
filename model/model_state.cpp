#include <algorithm>
#include <cmath>
#include <utility>

#include "layers/catalog.h"
#include "model/io/model_file.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

TensorType checked_image_type(ImageShape shape) {
  if (std::min({shape.channels, shape.height, shape.width}) < 1 ||
      1.0 * shape.channels * shape.height * shape.width > max_image_values)
    fail("a model cannot take images of {}; they need 1 to {} values", shape.to_string(),
         max_image_values);
  return image_type(shape);
}

}  // namespace

std::span<float> WeightValues::of(const Weight& weight) {
  return std::span(weight.location.region == Region::parameters ? parameters : statistics)
      .subspan(weight.location.offset, weight.type.size());
}

std::span<const float> WeightValues::of(const Weight& weight) const {
  return std::span(weight.location.region == Region::parameters ? parameters : statistics)
      .subspan(weight.location.offset, weight.type.size());
}

bool WeightValues::all_finite() const {
  const auto finite = [](float value) { return std::isfinite(value); };
  return std::ranges::all_of(parameters, finite) && std::ranges::all_of(statistics, finite);
}

// A job that runs only some layers has room only up to the last weight that it uses.
void Model::Impl::load_into(Memory& memory) const {
  const auto write = [&](Region region, std::span<const float> all) {
    memory.write(region, all.first(std::min(all.size(), memory.size(region))));
  };
  write(Region::parameters, values.parameters);
  write(Region::statistics, values.statistics);
  auto [both, deviation] = normalization.for_channels(architecture.image.c);
  both.insert(both.end(), deviation.begin(), deviation.end());
  write(Region::normalization, both);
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

  outline = build_network(architecture, Mode::evaluate, 1, DType::u8);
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

void Model::freeze(const std::vector<std::string>& layers) {
  Architecture architecture = impl_->architecture;
  const auto outline_with = [&](std::vector<std::string> frozen) {
    architecture.frozen = std::move(frozen);
    return build_network(architecture, Mode::evaluate, 1, DType::u8);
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
