#include "runtime/plan/fuse.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace convlet {
namespace {

/// `host` with `guest` fused into it. Input 0 of the guest is left to the caller.
Step with_fused(Step host, const Step& guest, Fused fused) {
  fused.first_input = host.inputs.size();
  host.problem.fused.push_back(fused);
  host.inputs.insert(host.inputs.end(), guest.inputs.begin() + 1, guest.inputs.end());
  Types& types = host.problem.inputs;
  types.insert(types.end(), guest.problem.inputs.begin() + 1, guest.problem.inputs.end());
  return host;
}

std::optional<Fused> as_epilogue(const Op& op) {
  if (const auto* pool = std::get_if<op::MaxPool>(&op)) return Fused{*pool};
  if (const auto* activation = std::get_if<op::Activate>(&op)) return Fused{*activation};
  if (const auto* norm = std::get_if<op::BatchNorm>(&op);
      norm != nullptr && !norm->batch_statistics)
    return Fused{*norm};
  return {};
}

/// The two as one step, if a Problem can express that.
std::optional<Step> merge(const Step& producer, const Step& reader, bool only_reader) {
  const Problem& first = producer.problem;
  const int between = producer.outputs[0];
  if (reader.inputs[0] != between || std::ranges::count(reader.inputs, between) != 1 ||
      !reader.problem.fused.empty())
    return {};

  if (const auto* unpool = std::get_if<op::MaxPoolGrad>(&first.op)) {
    Step merged = with_fused(reader, producer, {*unpool});
    merged.inputs[0] = producer.inputs[0];
    merged.problem.inputs[0] = first.inputs[0];
    return merged;
  }

  // With two readers, the producer would be computed twice.
  const std::optional<Fused> next = as_epilogue(reader.problem.op);
  if (!next || !only_reader || (producer.outputs.size() > 1 && reader.outputs.size() > 1) ||
      (!first.fused.empty() && first.fused.back().op.index() >= next->op.index()))
    return {};
  Step merged = with_fused(producer, reader, *next);
  const std::size_t outputs = std::max(producer.outputs.size(), reader.outputs.size());
  merged.outputs.resize(outputs);
  merged.problem.outputs.resize(outputs);
  std::ranges::copy(reader.outputs, merged.outputs.begin());
  std::ranges::copy(reader.problem.outputs, merged.problem.outputs.begin());
  return merged;
}

/// The batch norm whose output is this activation gradient's input, if it uses the batch's
/// statistics.
const Step* norm_before(std::span<const Step> steps, const Step& grad) {
  const auto norm = std::ranges::find_if(
      steps, [&](const Step& step) { return step.outputs[0] == grad.inputs[1]; });
  const auto* op = norm != steps.end() ? std::get_if<op::BatchNorm>(&norm->problem.op) : nullptr;
  if (op == nullptr || !op->batch_statistics) return nullptr;
  const bool of_output =
      slope_uses_output(std::get<op::ActivateGrad>(grad.problem.op).activation.kind);
  return of_output != norm->problem.fused.empty() ? &*norm : nullptr;
}

/// One of that batch norm's two gradients, with the activation's gradient as its prologue.
std::optional<Step> merge_through_norm(const Step& norm, const Step& grad, Step reader) {
  const bool of_weights = std::holds_alternative<op::BatchNormGradWeights>(reader.problem.op);
  const std::size_t variance = of_weights ? 3 : 1;
  if ((!of_weights && !std::holds_alternative<op::BatchNormGradInput>(reader.problem.op)) ||
      reader.inputs[variance] != norm.inputs[2] || !reader.problem.fused.empty())
    return {};
  reader.inputs[0] = grad.inputs[0];
  reader.problem.fused.push_back(
      {std::get<op::ActivateGrad>(grad.problem.op), reader.inputs.size()});
  for (std::size_t k = of_weights ? 3 : 4; k < norm.inputs.size(); ++k) {
    reader.inputs.push_back(norm.inputs[k]);
    reader.problem.inputs.push_back(norm.problem.inputs[k]);
  }
  return reader;
}

bool unpools_dense_gradient(std::span<const Step> steps, const Step& step) {
  return std::holds_alternative<op::MaxPoolGrad>(step.problem.op) &&
         std::ranges::any_of(steps, [&](const Step& writer) {
           return writer.outputs[0] == step.inputs[0] &&
                  std::holds_alternative<op::BatchNormGradInput>(writer.problem.op);
         });
}

}  // namespace

void fuse(std::vector<Step>& steps, const Graph& graph,
          const std::function<bool(const Problem&)>& offers) {
  const auto merge_into_readers = [&](std::size_t index) {
    const int result = steps[index].outputs[0];
    if (graph.location({result, {}}).region != Region::arena) return false;
    std::vector<Step*> readers;
    for (Step& later : std::span(steps).subspan(index + 1))
      if (std::ranges::count(later.inputs, result) > 0) readers.push_back(&later);
    std::vector<std::pair<Step*, Step>> replacements;
    const Step* norm = std::holds_alternative<op::ActivateGrad>(steps[index].problem.op)
                           ? norm_before(steps, steps[index])
                           : nullptr;
    for (Step* reader : readers) {
      std::optional<Step> merged = norm != nullptr
                                       ? merge_through_norm(*norm, steps[index], *reader)
                                       : merge(steps[index], *reader, readers.size() == 1);
      if (!merged) return false;
      merged->problem.has_dense_gradient = unpools_dense_gradient(steps, steps[index]);
      if (!offers(merged->problem)) return false;
      replacements.emplace_back(reader, std::move(*merged));
    }
    for (auto& [reader, merged] : replacements) *reader = std::move(merged);
    return !replacements.empty();
  };

  // Fusing an activation's gradient can leave the activation's input with one reader, so a second
  // round may fuse more.
  for (int round = 0; round < 2; ++round)
    for (std::size_t i = 0; i < steps.size();) {
      if (merge_into_readers(i))
        steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(i));
      else
        ++i;
    }
}

}  // namespace convlet
