// Starting from weights that were trained for something else.
#include <algorithm>

#include "app/create/create.h"
#include "app/model_file/model_file.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

std::string layer_of(const Weight& weight) { return weight.name.substr(0, weight.name.rfind('.')); }

/// How many outputs the file's last layer has, if it differs from the model's in nothing else.
std::optional<std::int64_t> other_size(const ModelFile& file, std::span<const Weight> last_layer) {
  std::optional<std::int64_t> size;
  for (const Weight& weight : last_layer) {
    std::vector<std::int64_t> shape = file.shape_of(weight.name);
    const std::vector<std::int64_t> wanted = weight.type.dimensions();
    if (shape.empty() || shape == wanted) return std::nullopt;
    size = std::exchange(shape[0], wanted[0]);
    if (shape != wanted) return std::nullopt;
  }
  return size;
}

}  // namespace

void take_weights(const ModelFile& file, const ModelText& whole, const ModelOptions& options,
                  ModelState& model) {
  const auto warn = [&](const std::string& message) {
    if (options.on_warning && !message.empty()) options.on_warning(message);
  };
  const std::span<const Weight> weights = model.shape_graph.weights;
  const auto fits = [&](const Weight& weight) {
    return file.shape_of(weight.name) == weight.type.dimensions();
  };
  const std::string last = layer_of(weights.back());
  std::size_t kept = std::ranges::find(weights, last, layer_of) - weights.begin();
  std::vector<std::string> replaced{last};

  for (std::size_t i = whole.backbone_size(); i < whole.layers().size() && !options.head.empty();
       ++i) {
    const std::string name = whole.layers()[i].given_name();
    replaced.insert(replaced.end(), {"head", name.empty() ? std::to_string(i) : name});
  }
  if (!options.head.empty() &&
      !std::ranges::all_of(weights.subspan(model.shape_graph.backbone_weights), fits)) {
    kept = model.shape_graph.backbone_weights;
    if (!file.shape_of(weights.back().name).empty())
      warn(fmt::format("{} has another head, so the new one starts afresh",
                       options.weights.string()));
  } else if (const auto size = other_size(file, weights.subspan(kept))) {
    warn(fmt::format("the last layer ({}) of {} has {} outputs, so a new one with {} replaces it",
                     last, options.weights.filename().string(), *size,
                     weights.back().type.dimensions()[0]));
  } else if (file.is_convlet() && file.objective() != model.kind()) {
    warn(fmt::format("{} was trained for {}, so a new last layer ({}) replaces its own",
                     options.weights.filename().string(), to_string(file.objective()), last));
  } else {
    kept = weights.size();
    replaced.erase(replaced.begin());
  }
  file.read_weights(weights.first(kept), model.values, replaced);
  if (kept == weights.size() && model.task().format.names_are_classes)
    warn(file.class_warning(model.targets.names));
}

}  // namespace convlet
