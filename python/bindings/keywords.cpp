#include "python/bindings/keywords.h"

#include <fmt/format.h>

#include "runtime/system/text.h"

namespace convlet::python {
namespace {

bool is_text(nb::handle value) {
  return nb::isinstance<nb::str>(value) || nb::hasattr(value, "__fspath__");
}

bool is_number(nb::handle value, const char* kind) {
  return !PyBool_Check(value.ptr()) &&
         nb::isinstance(value, nb::module_::import_("numbers").attr(kind));
}

/// A number is written so that it is parsed back exactly.
std::string scalar_text(const Option& option, nb::handle value) {
  if (is_text(value)) return from_str(value);
  if (is_number(value, "Integral")) return from_str(nb::str(nb::int_(value)));
  if (is_number(value, "Real")) return value_text(nb::cast<double>(nb::float_(value)));
  if (option.kind == Option::Kind::list) throw Error("give a list");
  if (contains(option.value, "|"))
    throw Error(fmt::format("give one of {}", fmt::join(split_choices(option.value), ", ")));
  if (option.kind == Option::Kind::integer) throw Error("give a whole number");
  if (option.kind == Option::Kind::number) throw Error("give a number");
  throw Error("give a number or text");
}

}  // namespace

void set_option(const Option& option, nb::handle value) {
  using Kind = Option::Kind;
  if (option.kind == Kind::toggle) {
    const bool is_on = value.equal(nb::bool_(true));
    if (!is_on && !value.equal(nb::bool_(false))) throw Error("give True or False");
    return option.set(value_text(is_on));
  }
  const bool takes_items = option.kind == Kind::list || option.kind == Kind::other;
  if (!takes_items || is_text(value) || !nb::isinstance<nb::iterable>(value))
    return option.set(scalar_text(option, value));
  std::vector<std::string> items;
  for (const nb::handle item : value)
    items.push_back(option.kind == Kind::list ? from_str(nb::str(item))
                                              : scalar_text(option, item));
  option.set(items);
}

void Keywords::take(const Options& options) {
  for (const Option& one : options)
    take_with(one.name.c_str(), [&](nb::handle value) { set_option(one, value); });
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
  keywords.take(options_of(options));
  const nb::module_ installation = nb::module_::import_("convlet._installation");
  options.probe_program = from_str(installation.attr("PROGRAM"));
  for (const nb::handle folder : installation.attr("gpu_library_folders")())
    options.library_folders.emplace_back(from_str(folder));
  return options;
}

PredictOptions predict_options(Keywords& keywords) {
  PredictOptions options{.device = device_options(keywords)};
  keywords.take(options_of(options).without(
      {"unknown", "select", "strategy", "save_masks", "uncertainty_map"}));
  keywords.take("keep_samples", options.keep_samples);
  keywords.take_with("ensemble", [&](nb::handle members) {
    for (const nb::handle member : members)
      options.ensemble.emplace_back(nb::cast<const Model&>(member));
  });
  return options;
}

SetupOptions setup_options(Keywords& keywords) {
  SetupOptions setup;
  keywords.take(options_of(setup).without({"model", "weights"}));
  // A path, or else a name and the bytes of a file.
  keywords.take_with("weights", [&options = setup.creating](nb::handle value) {
    if (!nb::isinstance<nb::tuple>(value)) return convert(value, options.weights);
    const nb::bytes bytes(value[1]);
    options.weights = from_str(value[0]);
    options.weights_bytes = std::make_shared<std::string>(bytes.c_str(), bytes.size());
  });
  TrainOptions& training = setup.training;
  keywords.take("checkpoint", training.checkpoint.path);
  keywords.take("output", training.output.path);
  keywords.take("keep_earlier", training.output.keep_earlier);
  training.device = device_options(keywords);
  setup.creating.seed = training.seed;
  return setup;
}

nb::dict option_groups() {
  nb::dict groups;
  for (const Option& one : all_options()) {
    std::string text = one.description();
    if (one.kind == Option::Kind::toggle)
      text = (one.is_on_by_default() ? "If False: " : "If True: ") + text;
    if (one.kind == Option::Kind::other) text += " [" + one.value + "]";
    groups.attr("setdefault")(to_str(one.group), nb::dict())[one.name.c_str()] = to_str(text);
  }
  return groups;
}

std::string spell_as_keyword(std::string_view option, std::string_view value) {
  const std::string name = name_of_option(option);
  if (value.empty()) return fmt::format("{}=", name);
  if (value == "true" || value == "false")
    return fmt::format("{}={}", name, value == "true" ? "True" : "False");
  return parse_number<double>(value) ? fmt::format("{}={}", name, value)
                                     : fmt::format("{}='{}'", name, value);
}

}  // namespace convlet::python
