// The tensors of ensemble members, and of other frameworks' weights.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "app/model_file/model_file.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Ensemble members are numbered from 1. The first member's tensors have no prefix.
std::string name_in_member(std::size_t number, const Weight& weight) {
  return fmt::format("member/{}/{}", number, weight.name);
}

}  // namespace

TensorsToWrite tensors_with_members(const ModelState& model) {
  TensorsToWrite tensors = NetworkFile::tensors_of(model);
  for (std::size_t number = 2; const ModelState& member : model.members) {
    const TensorsToWrite own = NetworkFile::tensors_of(member);
    // A weight that the members share, as in a frozen backbone, is stored once.
    for (std::size_t i = 0; const Weight& weight : model.shape_graph.weights)
      if (!std::ranges::equal(member.values.of(member.shape_graph.weights[i++]),
                              model.values.of(weight)))
        tensors[name_in_member(number, weight)] = own.at(weight.name);
    ++number;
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
