#include "app/create/create.h"

#include <algorithm>
#include <cmath>

#include "app/model/table_scales.h"
#include "app/model_file/model_file.h"
#include "app/samples/glyphs.h"
#include "app/tasks/fitting.h"
#include "app/tasks/registry.h"
#include "convlet/model.h"
#include "layers/models/built_in.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

const char* default_model(ImageShape shape, const TaskDefaults& defaults) {
  if (shape.height * shape.width == 1) return "table-mlp";
  return std::min(shape.height, shape.width) < defaults.min_image_side ? "mlp"
                                                                       : defaults.image_model;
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

Preparation preparation_for(const Dataset::Impl& data) {
  const Images& images = data[Split::train].images;
  return {
      data.resize, data.inverted,
      data.is_table() || data.keeps_whole_images() ? Background::mixed : usual_background(images),
      data.pixels,
      // Centring would remove the position, size and stroke width, which may be the targets.
      data.target_width() > 0 ? std::nullopt : glyph_frame_of(images), data.table, data.resample,
      data.masks};
}

Normalization measured_normalization(const Dataset::Impl& data) {
  return data.is_table() ? normalization_of_rows(data.table, Selection::all(data[Split::train]))
                         : normalization_of(data[Split::train]);
}

File weights_file(const ModelOptions& options) {
  return options.weights_bytes ? File::in_memory(options.weights.string(), options.weights_bytes)
                               : File::open(options.weights);
}

/// In a model for masks, the last convolution gets a filter for each of the new classes.
ModelText text_of(const ModelFile& file, const TargetNames& classes) {
  ModelText text = file.text();
  const auto last = std::find_if(text.layers().rbegin(), text.layers().rend(),
                                 [](const Term& layer) { return layer.word.starts_with("conv"); });
  if (!target_format(file.objective()).is_mask ||
      classes.names.size() == file.classes().names.size() || last == text.layers().rend())
    return text;
  const Term& filters = last->arguments.at(0).value.at(0);
  return {std::string(text.source()).replace(filters.place, filters.word.size(), "classes"),
          text.origin()};
}

ModelState new_model(const std::string& model, ImageShape shape, TargetNames classes,
                     ModelOptions options, const Dataset::Impl* data) {
  std::optional<ModelFile> file =
      options.weights.empty() ? std::nullopt : std::make_optional<ModelFile>(weights_file(options));
  const bool inherits = file && file->is_convlet();
  if (file && !inherits && model.empty() && file->shape_of("0.weight").empty())
    fail("{} holds weights but no model; name theirs, as with {}", options.weights.string(),
         option("model", "resnet18"));
  const ObjectiveKind kind = data != nullptr ? data->objective : options.objective;
  // The pixels of masks already hold the indices of the data's classes.
  if (inherits && file->objective() == kind && !target_format(kind).is_mask)
    classes = classes.in_places_of(file->classes());

  const ModelText whole =
      model.empty() && inherits
          ? text_of(*file, classes)
          : resolve_model(model.empty() ? default_model(shape, task_of(kind).defaults) : model);
  const bool needs_other_outputs =
      inherits && model.empty() && options.head.empty() &&
      (classes.names.size() != file->classes().names.size() || file->objective() != kind);
  // Where a target has several outputs, the layers after the last dense one rely on their number.
  if (needs_other_outputs && task_of(file->objective()).outputs_per_target > 1 &&
      whole.layers().back().word != "dense")
    fail(ErrorKind::option, "{} does not end with a dense layer, so it cannot be resized; add {}",
         options.weights.string(), option("head", "flatten dense"));
  // A model that ends with a convolution has no dense layer to resize for other classes.
  if (needs_other_outputs && !target_format(kind).is_mask &&
      std::ranges::count(whole.layers(), "dense", &Term::word) == 0)
    options.head = "global_avgpool flatten dropout(0.2) dense";
  ModelState state(options.head.empty() ? whole : whole.with_head(options.head), shape,
                   std::move(classes), kind);
  state.values = state.random_values(options.seed);
  Normalization& normalization = state.normalization;
  if (file) {
    if (const Backbone* pretrained = find_backbone(whole)) {
      pretrained->adapt(*file);
      normalization = pretrained->normalization;
    }
    take_weights(*file, whole, options, state);
    state.record = file->split_record();
    state.origin = file->checksum();

    file->read_preprocessing(state);
  }
  if (options.normalize || !options.mean.empty() || !options.standard_deviation.empty())
    state.assumed.clear();
  normalization = with_given_numbers(normalization, options, shape.channels);
  if (data != nullptr) {
    const Images& images = (*data)[Split::train].images;
    state.preparation = preparation_for(*data);
    // Pixels far from the range of black to white would not train as they are.
    const bool is_given = inherits || !options.mean.empty() || !options.standard_deviation.empty();
    if (images.count() > 0 && (options.normalize || (!is_given && data->needs_normalizing())))
      normalization = measured_normalization(*data);
    state.has_provisional_scales = data->is_table() && !is_given && !file;
  }
  state.task().training.on_create(state, inherits ? &*file : nullptr, data, options);
  if (inherits && file->describes(state)) {
    file->read_records(state);
    file->read_members(state);
  } else if (inherits && file->members() > 1 && options.on_warning) {
    options.on_warning(
        fmt::format("{} is an ensemble with other layers, inputs or classes, so only its first "
                    "member's weights are taken; {} trains a new one from them",
                    options.weights.string(), option("members", file->members())));
  }
  return state;
}

void check_can_create(const Dataset::Impl& data, const ModelOptions& options) {
  const std::vector<std::string>& classes = data.targets.names;
  if (classes.empty() && data.is_table())
    fail("{} has nothing to predict; name a column with {}", data.name, option("target"));
  if (classes.size() < 2 && data.target_width() == 0)
    fail(
        "{} has {}; a model needs at least two classes to choose from, such as a subfolder for "
        "each",
        data.name,
        classes.empty() ? "no labels" : fmt::format("only one class, '{}'", printable(classes[0])));
  if (options.normalize && !(options.mean.empty() && options.standard_deviation.empty()))
    fail(ErrorKind::option,
         "the mean and standard deviation are both given and to be measured; leave out {}",
         option("normalize", true));
}

}  // namespace

ModelState create_model(const std::string& model, const Dataset::Impl& data,
                        const ModelOptions& options) {
  check_can_create(data, options);
  return new_model(model, data.shape, data.targets, options, &data);
}

Model Model::create(const std::string& model, ImageShape shape, std::vector<std::string> classes,
                    const ModelOptions& options) {
  if (options.normalize)
    fail_option(
        "normalize",
        "normalizing takes a data set to measure; give one, or a mean and standard deviation");
  return Model(new_model(model, shape, {std::move(classes), {}, true}, options, nullptr));
}

Model Model::assemble(const ModelParts& parts) {
  ModelState state(ModelText(parts.text, parts.name), parts.shape, {parts.classes, {}, true},
                   parts.objective);
  state.task().training.on_import(state);
  const auto suits = [&](const std::vector<float>& numbers, float least) {
    return (numbers.size() == 1 || std::ssize(numbers) == parts.shape.channels) &&
           std::ranges::all_of(numbers, [&](float x) { return std::isfinite(x) && x > least; });
  };
  if (!suits(parts.mean, -HUGE_VALF) || !suits(parts.standard_deviation, 0))
    fail(
        "{} needs a finite mean and a standard deviation above 0; give one, or one for each "
        "channel",
        parts.name);
  if (parts.glyphs && !is_in_range(*parts.glyphs))
    fail("{} has a frame for glyphs that is out of range; export it again", parts.name);
  state.name = parts.name;
  state.normalization = {parts.mean, parts.standard_deviation};
  const bool are_measurements = parts.number_scale == NumberScale::unscaled;
  state.preparation = {.resize = parts.resize,
                       .invert = parts.invert,
                       .pixels = PixelSpec{are_measurements ? PixelType::float32 : PixelType::uint8,
                                           parts.number_scale},
                       .glyphs = parts.glyphs,
                       .resample = parts.resample,
                       .masks = parts.masks};
  if (parts.masks &&
      (!state.task().format.is_mask || parts.masks->values.size() != parts.classes.size()))
    fail("{} has mask values that do not fit its classes; export it again", parts.name);
  if (parts.glyphs)
    state.preparation.background = parts.glyphs->dark_ink ? Background::light : Background::dark;
  state.assumed = parts.assumed;
  // A classifier with 256 or more flat inputs probably takes pixels rather than a table.
  if (are_measurements && parts.shape.height * parts.shape.width == 1 &&
      (parts.shape.channels < 256 || !state.task().format.is_class_index))
    state.preparation.table = {
        .inputs =
            std::vector(parts.shape.channels, ColumnSpec{.decimal_mark = '.', .is_required = true}),
        .is_measured = true};

  // Going through an in-memory file gives the tensors the usual validation and a checksum.
  TensorsToWrite tensors;
  for (const auto& named : parts.weights)
    tensors[named.first] = {named.second.shape(), [values = named.second.values()] {
                              return std::vector(values.begin(), values.end());
                            }};
  const ModelFile file(
      File::in_memory(parts.name, std::make_shared<std::string>(safetensors_bytes({}, tensors))));
  state.values = state.blank_values();
  file.read_weights(state.shape_graph.weights, state.values);
  state.origin = file.checksum();
  return Model(std::move(state));
}

ModelState create_on_backbone(const Backbone& backbone, const Dataset::Impl& data,
                              const ModelOptions& options) {
  check_can_create(data, options);
  ModelFile file(options.weights);
  backbone.adapt(file);
  const ModelText whole = resolve_model(std::string(backbone.name));
  const std::size_t kept = whole.layers().size() - 2;  // all but its dropout and dense
  ModelState state(whole.with_head(fmt::format("scale(bias=true) {}", linear_head), kept),
                   data.shape, data.targets, data.objective);
  state.task().training.on_create(state, nullptr, &data, options);
  state.architecture.frozen = {"backbone"};
  state.shape_graph = build_network(state.architecture, Mode::evaluate, 1);
  state.values = state.blank_values();
  file.read_weights(std::span(state.shape_graph.weights).first(state.shape_graph.backbone_weights),
                    state.values, {whole.layers().back().given_name()});
  state.origin = file.checksum();
  state.normalization = with_given_numbers(backbone.normalization, options, data.shape.channels);
  if (options.normalize) state.normalization = normalization_of(data[Split::train].images);
  state.preparation = preparation_for(data);
  return state;
}

DatasetOptions Model::data_options_for(const std::string& model, const ModelOptions& options) {
  if (options.weights.empty()) return {};
  const ModelFile file(weights_file(options));
  if (file.is_convlet()) {
    const ModelState earlier = file.model();
    DatasetOptions reading{.shape = earlier.shape(),
                           .resize = earlier.preparation.resize,
                           .invert = earlier.preparation.invert};
    reading.spec = earlier.data_spec();
    reading.spec.pixels.reset();  // new images may be deeper
    reading.allows_new_classes = true;
    if (earlier.is_table()) reading.objective = earlier.kind();
    return reading;
  }
  const Backbone* backbone = model.empty() ? nullptr : find_backbone(resolve_model(model));
  return backbone != nullptr ? DatasetOptions{.shape = backbone->shape} : DatasetOptions{};
}

}  // namespace convlet
