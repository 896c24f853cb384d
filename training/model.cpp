#include <algorithm>
#include <cmath>
#include <utility>

#include "layers/catalog.h"
#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/machine.h"
#include "runtime/system/units.h"
#include "training/model_file.h"
#include "training/model_impl.h"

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

void WeightValues::write_to(Memory& memory) const {
  memory.write(Region::parameters, parameters);
  memory.write(Region::statistics, statistics);
}

void WeightValues::read_from(const Memory& memory) {
  memory.read(Region::parameters, parameters);
  memory.read(Region::statistics, statistics);
}

Model::Impl::Impl(ModelText text, ImageShape shape, std::vector<std::string> class_names)
    : architecture{std::move(text), checked_image_type(shape),
                   static_cast<int>(class_names.size())},
      classes(std::move(class_names)) {
  check_class_names(classes);
  check_storable(classes);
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

Model Model::create(const std::string& model, const Dataset& data, const ModelOptions& options) {
  if (data.classes().size() < 2)
    fail("{} has only one class; a model needs at least two to choose from", data.impl().name);
  return create(model, data.shape(), data.classes(), options);
}

Model Model::create(const std::string& model, ImageShape shape, std::vector<std::string> classes,
                    const ModelOptions& options) {
  const auto named_text = [&] { return ModelText::resolve(model.empty() ? default_model : model); };
  if (options.weights.empty()) {
    Impl impl(named_text(), shape, std::move(classes));
    impl.values = starting_values(impl, options.seed);
    return Model(std::move(impl));
  }
  const ModelFile file(options.weights);
  Impl impl(model.empty() && file.is_convlet() ? file.text() : named_text(), shape,
            std::move(classes));
  impl.values = file.values_for(impl);
  impl.trained_on = file.trained_on();
  if (const std::string warning = file.class_warning(impl.classes);
      !warning.empty() && options.on_warning)
    options.on_warning(warning);
  return Model(std::move(impl));
}

std::vector<std::string> Model::built_ins() { return built_in_model_names(); }

Model Model::load(const std::filesystem::path& path) { return Model(ModelFile(path).model()); }

void Model::save(const std::filesystem::path& path) const { replace_file(path, serialize(*impl_)); }

const std::string& Model::text() const { return impl_->outline.full_text; }

ImageShape Model::shape() const {
  const TensorType& image = impl_->architecture.image;
  return {image.c, image.h, image.w};
}

const std::vector<std::string>& Model::classes() const { return impl_->classes; }

const std::optional<Calibration>& Model::calibration() const { return impl_->calibration; }

std::size_t Model::parameter_count() const {
  std::size_t count = 0;
  for (const Weight& weight : impl_->outline.weights)
    if (weight.home.region == Region::parameters) count += weight.type.size();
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
