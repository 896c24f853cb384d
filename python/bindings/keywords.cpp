#include "python/bindings/keywords.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet::python {
namespace {

[[noreturn]] void refuse(std::string_view wanted) { throw Error(fmt::format("give {}", wanted)); }

bool is_text(nb::handle value) {
  return nb::isinstance<nb::str>(value) || nb::hasattr(value, "__fspath__");
}

bool is_number(nb::handle value, const char* kind) {
  return !PyBool_Check(value.ptr()) &&
         nb::isinstance(value, nb::module_::import_("numbers").attr(kind));
}

template <class Choice>
void choose(nb::handle value, Choice& to, const auto& words) {
  std::string word = is_text(value) ? from_str(value) : "";
  std::ranges::replace(word, '_', '-');
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) refuse(fmt::format("one of '{}'", fmt::join(words, "', '")));
  to = static_cast<Choice>(found - words.begin());
}

void take_size(Keywords& keywords, const char* name, std::optional<std::size_t>& to) {
  keywords.take_with(name, [&](nb::handle value) { to = parse_size(from_str(nb::str(value))); });
}

void take_model_options(Keywords& keywords, SetupOptions& setup) {
  ModelOptions& options = setup.creating;
  keywords.take_with("weights", [&](nb::handle value) {
    if (!nb::isinstance<nb::tuple>(value)) return convert(value, options.weights);
    const nb::bytes bytes(value[1]);
    options.weights = from_str(value[0]);
    options.weights_bytes = std::make_shared<std::string>(bytes.c_str(), bytes.size());
  });
  keywords.take("pretrained", setup.pretrained);
  keywords.take("offline", setup.offline);
  keywords.take("head", options.head);
  keywords.take("freeze", setup.freeze);
  keywords.take("normalize", options.normalize);
  keywords.take("mean", options.mean);
  keywords.take("std", options.standard_deviation);
}

void take_train_options(Keywords& keywords, SetupOptions& setup) {
  TrainOptions& options = setup.training;
  keywords.take("epochs", options.epochs);
  keywords.take("batch_size", setup.batch_size);
  keywords.take("optimizer", options.optimizer);
  keywords.take("lr", options.learning_rate);
  keywords.take("momentum", options.momentum);
  keywords.take("weight_decay", options.weight_decay);
  keywords.take("schedule", options.schedule);
  keywords.take("validation_split", options.validation_split);
  keywords.take("shuffle", options.shuffle);
  keywords.take("augment", setup.augmentation);
  keywords.take("class_weights", options.class_weights);
  keywords.take("label_smoothing", setup.label_smoothing);
  keywords.take("early_stopping", options.early_stopping);
  keywords.take("keep_last", options.keep_last);
  keywords.take("folds", options.folds);
  keywords.take("members", options.members);
  keywords.take("checkpoint", options.checkpoint);
  keywords.take("resume", options.resume);
  keywords.take("output", options.output);
  keywords.take("keep_earlier", options.keep_earlier);
}

}  // namespace

void convert(nb::handle value, bool& to) {
  if (!value.equal(nb::bool_(true)) && !value.equal(nb::bool_(false))) refuse("True or False");
  to = value.equal(nb::bool_(true));
}

void convert(nb::handle value, int& to) {
  if (!is_number(value, "Integral") || !nb::try_cast(nb::int_(value), to) || to < 0 || to > 1 << 30)
    refuse(fmt::format("a whole number from 0 to {}", 1 << 30));
}

void convert(nb::handle value, std::uint64_t& to) {
  if (!is_number(value, "Integral") || !nb::try_cast(nb::int_(value), to))
    refuse("a whole number from 0 up");
}

void convert(nb::handle value, double& to) {
  if (!is_number(value, "Real")) refuse("a number, as in 0.05");
  to = nb::cast<double>(nb::float_(value));
}

void convert(nb::handle value, std::string& to) {
  if (!is_text(value) && !is_number(value, "Integral")) refuse("text");
  to = from_str(is_text(value) ? nb::borrow(value) : nb::str(value));
}

void convert(nb::handle value, std::filesystem::path& to) {
  if (!is_text(value) || from_str(value).empty()) refuse("a path");
  to = from_str(value);
}

void convert(nb::handle value, std::vector<std::string>& to) {
  if (is_number(value, "Integral")) return to.push_back(from_str(nb::str(value)));
  if (is_text(value)) {
    to = split_list(from_str(value));
    return;
  }
  if (!nb::isinstance<nb::iterable>(value)) refuse("a list of names");
  for (const nb::handle item : value) to.push_back(from_str(nb::str(item)));
}

void convert(nb::handle value, std::vector<double>& to) {
  if (!nb::isinstance<nb::iterable>(value)) return convert(value, to.emplace_back());
  for (const nb::handle item : value) convert(item, to.emplace_back());
}

void convert(nb::handle value, ImageShape& to) {
  std::vector<std::string> sizes;
  convert(value, sizes);
  to = ImageShape::parse(fmt::format("{}", fmt::join(sizes, "x")));
}

void convert(nb::handle value, Augmentation& to) {
  std::vector<std::string> changes;
  convert(value, changes);
  to = Augmentation::parse(fmt::format("{}", fmt::join(changes, ",")));
}

void convert(nb::handle value, Split& to) { choose(value, to, split_words); }
void convert(nb::handle value, Resize& to) { choose(value, to, std::array{"stretch", "crop"}); }
void convert(nb::handle value, Resample& to) { choose(value, to, resample_names); }
void convert(nb::handle value, Precision& to) {
  choose(value, to, std::array{"fp32", "tf32", "bf16"});
}
void convert(nb::handle value, Optimizer& to) {
  choose(value, to, std::array{"sgd", "adam", "adamw"});
}
void convert(nb::handle value, Schedule& to) {
  choose(value, to, std::array{"constant", "cosine", "one-cycle"});
}
void convert(nb::handle value, ClassWeights& to) {
  choose(value, to, std::array{"none", "balanced"});
}
void convert(nb::handle value, PlanPurpose& to) {
  choose(value, to, std::array{"train", "predict", "mc-dropout"});
}

void convert(nb::handle value, ObjectiveKind& to) {
  choose(value, to, std::array{"classification", "multi-label", "regression"});
}
void convert(nb::handle value, Strategy& to) {
  choose(value, to, std::array{"batchbald", "bald", "entropy"});
}

void Keywords::take_with(const char* name, const std::function<void(nb::handle)>& read) {
  known_.append(name);
  const nb::object value = rest_.attr("pop")(name, nb::none());
  if (value.is_none()) return;
  try {
    read(value);
  } catch (const Error& error) {
    throw Error(ErrorKind::option,
                fmt::format("{} cannot be {}: {}", name, printable(from_str(nb::repr(value))),
                            error.what()),
                name);
  }
}

void Keywords::finish() const {
  if (rest_.size() > 0)
    nb::module_::import_("convlet.options").attr("refuse_unknown")(rest_, known_);
}

DeviceOptions device_options(Keywords& keywords) {
  DeviceOptions options;
  keywords.take("device", options.name);
  keywords.take("threads", options.threads);
  take_size(keywords, "memory_limit", options.memory_limit);
  take_size(keywords, "workspace_limit", options.workspace_limit);
  keywords.take("split_batchnorm", options.split_batchnorm);
  keywords.take("tune", options.tune);
  keywords.take("precision", options.precision);
  keywords.take("fuse", options.fuse);
  const nb::module_ installation = nb::module_::import_("convlet._installation");
  options.probe_program = from_str(installation.attr("PROGRAM"));
  for (const nb::handle folder : installation.attr("gpu_library_folders")())
    options.library_folders.emplace_back(from_str(folder));
  return options;
}

DatasetOptions reading_options(Keywords& keywords) {
  DatasetOptions options;
  keywords.take("class_names", options.class_names);
  keywords.take("label_column", options.label_column);
  keywords.take("image_column", options.image_column);
  keywords.take("objective", options.objective);
  keywords.take("target", options.target);
  keywords.take("group", options.group);
  keywords.take("group_pattern", options.group_pattern);
  keywords.take("input_shape", options.shape);
  keywords.take("resample", options.resample);
  keywords.take("skip_bad_files", options.skip_bad_files);
  return options;
}

PredictOptions predict_options(Keywords& keywords) {
  PredictOptions options{.device = device_options(keywords)};
  keywords.take("mc_samples", options.mc_samples);
  keywords.take("seed", options.seed);
  keywords.take("batch_size", options.batch_size);
  keywords.take("split", options.split);
  keywords.take("calibration", options.use_calibration);
  keywords.take("keep_samples", options.keep_samples);
  keywords.take("invert", options.invert);
  keywords.take("centring", options.centre_drawings);
  keywords.take("skip_bad_files", options.skip_bad_files);
  keywords.take("label_column", options.label_column);
  keywords.take("image_column", options.image_column);
  keywords.take("target", options.target);
  keywords.take("group", options.group);
  keywords.take("group_pattern", options.group_pattern);
  keywords.take_with("ensemble", [&](nb::handle members) {
    for (const nb::handle member : members)
      options.ensemble.emplace_back(nb::cast<const Model&>(member));
  });
  return options;
}

SetupOptions setup_options(Keywords& keywords) {
  SetupOptions setup{.reading = reading_options(keywords)};
  keywords.take("resize", setup.resize);
  keywords.take("invert", setup.invert);
  take_model_options(keywords, setup);
  take_train_options(keywords, setup);
  keywords.take("seed", setup.creating.seed);
  setup.training.seed = setup.creating.seed;
  setup.training.device = device_options(keywords);
  return setup;
}

std::string spell_as_keyword(std::string_view option, std::string_view value) {
  static const std::map<std::string_view, std::string_view> renamed{
      {"augmentation", "augment"},   {"centre_drawings", "centring"},
      {"learning_rate", "lr"},       {"shape", "input_shape"},
      {"standard_deviation", "std"}, {"use_calibration", "calibration"}};
  const std::string_view name = renamed.contains(option) ? renamed.at(option) : option;
  if (value.empty()) return fmt::format("{}=", name);
  if (value == "true" || value == "false")
    return fmt::format("{}={}", name, value == "true" ? "True" : "False");
  return parse_number<double>(value) ? fmt::format("{}={}", name, value)
                                     : fmt::format("{}='{}'", name, value);
}

}  // namespace convlet::python
