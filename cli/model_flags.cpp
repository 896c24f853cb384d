#include "cli/model_flags.h"

#include <fmt/core.h>

#include <fstream>

namespace convlet::cli {
namespace {

/// A model file begins with a small 64-bit length, so bytes 6 and 7 are zero. In text they never
/// are.
bool is_model_file(const std::string& path) {
  if (path.ends_with(".safetensors")) return true;
  std::error_code ignored;
  std::string start(8, ' ');
  return std::filesystem::is_regular_file(path, ignored) &&
         std::ifstream(path, std::ios::binary).read(start.data(), 8) &&
         start.ends_with(std::string(2, '\0'));
}

std::vector<std::string> numbered(int count) {
  std::vector<std::string> classes(count);
  for (int i = 0; i < count; ++i) classes[i] = std::to_string(i);
  return classes;
}

Model open_model(const ModelFlags& flags) {
  if (!is_model_file(flags.model))
    return Model::create(flags.model, flags.shape.value_or(ImageShape{1, 28, 28}),
                         numbered(flags.classes > 0 ? flags.classes : 10),
                         {.head = flags.head, .objective = flags.objective});
  Model model = Model::load(flags.model);
  check_input_shape(flags.shape, model.shape(), flags.model);
  const std::vector<std::string>& names =
      model.classes().empty() ? model.target_names() : model.classes();
  if (!flags.head.empty())
    return Model::create(model.text(), model.shape(),
                         flags.classes > 0 ? numbered(flags.classes) : names,
                         {.head = flags.head, .objective = model.objective()});
  if (flags.classes > 0 && flags.classes != std::ssize(names))
    throw Error(fmt::format("--classes is {}, but {} has {}; leave the flag out", flags.classes,
                            flags.model, names.size()));
  return model;
}

}  // namespace

void ModelFlags::declare(Command& command) {
  command.positional("MODEL", model,
                     "A built-in model, layers, a file of them, or a trained model");
  command.add(shape, {.name = "input_shape",
                      .value = "CxHxW",
                      .help = "The shape of one image",
                      .by_default = "1x28x28"});
  command.add(classes, {.name = "classes",
                        .help = "The number of classes",
                        .by_default = "10",
                        .least = 2,
                        .most = 1e6});
  command.add(objective,
              {.name = "objective", .help = "What a model that is not trained yet is for"});
  command.add(head, "head");
  command.add(frozen, "freeze");
}

Model ModelFlags::open() const {
  Model opened = open_model(*this);
  if (!frozen.empty()) opened.freeze(frozen);
  return opened;
}

}  // namespace convlet::cli
