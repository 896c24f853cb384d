// The tensors of a model file: writing weights, and checking and reading them.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "app/model_file/model_file.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::string_view member_prefix = "member/";

/// Ensemble members are numbered from 1. The first member's tensors have no prefix.
std::string name_in_member(std::size_t number, const Weight& weight) {
  return fmt::format("{}{}/{}", member_prefix, number, weight.name);
}

}  // namespace

TensorToWrite to_write(const Weight& weight, std::function<void(std::span<float>)> read) {
  return {weight.type.dimensions(), [type = weight.type, read = std::move(read)] {
            std::vector<float> values(type.size());
            read(values);
            if (type.h * type.w == 1) return values;
            std::vector<float> reordered(values.size());
            to_channels_first(type, values.data(), reordered.data());
            return reordered;
          }};
}

TensorsToWrite tensors_of(const ModelState& model) {
  TensorsToWrite tensors;
  const auto of = [](const ModelState& member, const Weight& weight) {
    return to_write(weight, [values = member.values.of(weight)](std::span<float> to) {
      std::ranges::copy(values, to.begin());
    });
  };
  for (std::size_t i = 0; const Weight& weight : model.shape_graph.weights) {
    tensors[weight.name] = of(model, weight);
    // A weight that the members share, as in a frozen backbone, is stored once.
    for (std::size_t number = 2; const ModelState& member : model.members) {
      // Its offset differs if the member has other frozen layers.
      const Weight& own = member.shape_graph.weights[i];
      if (!std::ranges::equal(member.values.of(own), model.values.of(weight)))
        tensors[name_in_member(number, weight)] = of(member, own);
      ++number;
    }
    ++i;
  }
  return tensors;
}

void ModelFile::change_tensors(
    const std::function<void(std::string&, std::vector<std::int64_t>&)>& change) {
  for (auto& [stored_name, tensor] : std::exchange(file_.tensors, {})) {
    std::string name = stored_name;
    change(name, tensor.shape);
    file_.tensors.emplace(std::move(name), std::move(tensor));
  }
}

std::vector<std::int64_t> ModelFile::shape_of(const std::string& name) const {
  return file_.tensors.contains(name) ? file_.tensors.at(name).shape : std::vector<std::int64_t>();
}

void ModelFile::check_tensors_match(std::span<const Weight> weights,
                                    const std::vector<std::string>& replaced) const {
  std::vector<std::string> faults;
  auto spare = file_.tensors;
  for (const std::string& layer : replaced)
    std::erase_if(spare, [&](const auto& tensor) {
      return lies_in(tensor.first, layer) &&
             std::ranges::count(weights, tensor.first, &Weight::name) == 0;
    });
  for (const Weight& weight : weights) {
    const auto stored = spare.extract(weight.name);
    if (stored.empty())
      faults.push_back(weight.name + " is missing");
    else if (stored.mapped().shape != weight.type.dimensions())
      faults.push_back(fmt::format("{} is {}, not {}", weight.name,
                                   printable(to_string(stored.mapped().shape)),
                                   to_string(weight.type.dimensions())));
  }
  for (const auto& [name, tensor] : spare)
    // PyTorch's batch norm counts its steps.
    if (!name.ends_with(".num_batches_tracked") && !name.starts_with(checkpoint_prefix) &&
        !name.starts_with(member_prefix))
      faults.push_back(printable(name) + " has no layer");
  if (faults.empty()) return;

  constexpr std::size_t shown = 6;
  if (const std::size_t count = faults.size(); count > shown + 1) {
    faults.resize(shown);
    faults.push_back(fmt::format("and {} more", count - shown));
  }
  fail(
      "{} does not fit the model: {}; use the model, image shape and classes that these weights "
      "were made for",
      name_, fmt::join(faults, ", "));
}

void ModelFile::read(const std::string& name, const Weight& weight, std::span<float> to) const {
  if (!file_.tensors.contains(name)) damaged(name + " is missing");
  const StoredTensor& tensor = file_.tensors.at(name);
  const std::size_t width = StoredTensor::float_bytes(tensor.dtype);
  if (width == 0)
    fail("{} stores {} as {}; convert the weights to float32", name_, name,
         printable(tensor.dtype));
  if (tensor.bytes != to.size() * width) damaged(name + " has the wrong length for its shape");
  to_channels_last(weight.type, file_.floats_of(tensor).data(), to.data());
}

void ModelFile::read_weights(std::span<const Weight> weights, WeightValues& to,
                             const std::vector<std::string>& replaced) const {
  check_tensors_match(weights, replaced);
  for (const Weight& weight : weights) read(weight.name, weight, to.of(weight));
  if (!to.all_finite())
    fail("{} holds weights that are not finite; use ones from before their training diverged",
         name_);
}

void ModelFile::read_members(ModelState& model) const {
  if (members() == 1) return;
  ModelState::check_room_for_weights(members() * model.values.parameters.size());
  std::vector others(members() - 1, model);
  for (std::size_t i = 0; i < others.size(); ++i) {
    for (const Weight& weight : model.shape_graph.weights)
      if (const std::string name = name_in_member(i + 2, weight); file_.tensors.contains(name))
        read(name, weight, others[i].values.of(weight));
    read_fits(i + 1, others[i]);
    if (!others[i].values.all_finite()) damaged("a member has weights that are not finite");
  }
  model.members = std::move(others);
}

std::string ModelFile::class_warning(const std::vector<std::string>& wanted) const {
  if (is_convlet()) {
    if (classes().names == wanted) return {};
    return fmt::format(
        "{} was trained on other classes, or in another order, so its outputs are matched by "
        "position; {} sets the order, and {} trains a new head",
        name_, option("class_names"), option("head"));
  }
  const auto by_value = [](const std::string& name) { return parse_number<int>(name); };
  if (!std::ranges::all_of(wanted, [&](const auto& name) { return by_value(name).has_value(); }) ||
      std::ranges::is_sorted(wanted) || !std::ranges::is_sorted(wanted, {}, by_value))
    return {};
  return fmt::format(
      "the classes are in the order 1, 2, 10, but torchvision's ImageFolder sorts "
      "1, 10, 2; if {} was trained that way, give its order with {}",
      name_, option("class_names"));
}

}  // namespace convlet
