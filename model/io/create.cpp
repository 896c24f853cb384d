// A new model: its layers, its first weights, and how it will prepare images.
#include "model/io/pretrained.h"
#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr const char* default_model = "small-cnn";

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

Normalization with_given_numbers(Normalization result, const ModelOptions& options, int channels) {
  const auto take = [&](const std::vector<double>& given, std::vector<float>& to, const char* name,
                        const char* what, double least) {
    if (given.size() > 1 && std::ssize(given) != channels)
      fail_option(name, "the {} has {} numbers, but the images have {} channels; give one number",
                  what, given.size(), channels);
    for (const double value : given)
      if (!(value >= least && value <= 1))
        fail_option(name, "the {} cannot be {}; give it for pixels from 0 to 1", what, value);
    if (!given.empty()) to.assign(given.begin(), given.end());
  };
  take(options.mean, result.mean, "mean", "mean", 0);
  take(options.standard_deviation, result.deviation, "standard_deviation", "standard deviation",
       1e-6);
  return result;
}

Model::Impl create_model(const std::string& model, ImageShape shape, Classes classes,
                         const ModelOptions& options, const Dataset::Impl* data) {
  const std::optional<ModelFile> file =
      options.weights.empty() ? std::nullopt : std::make_optional<ModelFile>(options.weights);
  const bool inherits = file && file->is_convlet();
  if (file && !inherits && model.empty() && file->shape_of("0.weight").empty())
    fail("{} holds weights but no model; name theirs with --model, such as --model resnet18",
         options.weights.string());
  if (inherits) classes = classes.in_places_of(file->classes());

  const ModelText base = model.empty() && inherits
                             ? file->text()
                             : ModelText::resolve(model.empty() ? default_model : model);
  Model::Impl impl(options.head.empty() ? base : base.with_head(options.head), shape,
                   classes.names);
  impl.classes = std::move(classes);
  impl.values = starting_values(impl, options.seed);
  Normalization& normalization = impl.normalization;
  if (file) {
    take_weights(*file, base, options, impl);
    impl.trained_on = file->trained_on();
    impl.origin = file->checksum();
    if (is_imagenet_base(base)) normalization = imagenet_normalization;
    file->read_preprocessing(impl);
  }
  normalization = with_given_numbers(normalization, options, shape.channels);
  if (data != nullptr) {
    const Images& images = (*data)[Split::train].images;
    impl.preparation = {data->resize, data->inverted, usual_background(images)};
    if (options.normalize) normalization = normalization_of(images);
  }
  if (inherits && file->describes(impl)) file->read_records(impl);
  return impl;
}

DatasetOptions data_options_of(const Model::Impl& model) {
  return {.shape = model.shape(),
          .resize = model.preparation.resize,
          .invert = model.preparation.invert};
}

}  // namespace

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
  return Model(create_model(model, data.shape(), data.impl().classes, options, &data.impl()));
}

Model Model::create(const std::string& model, ImageShape shape, std::vector<std::string> classes,
                    const ModelOptions& options) {
  if (options.normalize)
    fail("normalizing takes a data set to measure; give one, or a mean and standard deviation");
  return Model(create_model(model, shape, {std::move(classes), {}, true}, options, nullptr));
}

DatasetOptions Model::data_options_for(const std::string& model, const ModelOptions& options) {
  if (options.weights.empty()) return {};
  const ModelFile file(options.weights);
  if (file.is_convlet()) return data_options_of(file.model());
  return !model.empty() && is_imagenet_base(ModelText::resolve(model)) ? imagenet_images
                                                                       : DatasetOptions{};
}

DatasetOptions Model::data_options() const { return data_options_of(*impl_); }

}  // namespace convlet
