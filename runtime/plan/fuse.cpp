#include "runtime/plan/fuse.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace convlet {
namespace {

/// The two as one step, if a Problem can express that.
std::optional<Step> merge(const Step& producer, const Step& reader) {
  const Problem& first = producer.problem;
  const Problem& second = reader.problem;
  if (reader.inputs[0] != producer.outputs[0] || first.activation || second.fused()) return {};

  if (const auto* unpool = std::get_if<op::MaxPoolGrad>(&first.op)) {
    if (std::ranges::count(reader.inputs, producer.outputs[0]) != 1) return {};
    Step merged = reader;
    merged.problem.unpool = *unpool;
    merged.inputs[0] = producer.inputs[0];
    merged.problem.inputs[0] = first.inputs[0];
    merged.inputs.push_back(producer.inputs[1]);
    merged.problem.inputs.push_back(first.inputs[1]);
    return merged;
  }
  Step merged = producer;
  if (const auto* activation = std::get_if<op::Activate>(&second.op)) {
    merged.problem.activation = *activation;
    merged.outputs[0] = reader.outputs[0];
    return merged;
  }
  if (const auto* norm = std::get_if<op::BatchNorm>(&second.op);
      norm != nullptr && !norm->batch_statistics && std::holds_alternative<op::Conv>(first.op) &&
      !first.fused()) {
    merged.problem.normalized = true;
    merged.inputs.insert(merged.inputs.end(), reader.inputs.begin() + 1, reader.inputs.end());
    merged.problem.inputs.insert(merged.problem.inputs.end(), second.inputs.begin() + 1,
                                 second.inputs.end());
    merged.outputs = reader.outputs;
    return merged;
  }
  if (const auto* pool = std::get_if<op::MaxPool>(&second.op);
      pool != nullptr && !first.pool && first.outputs.size() == 1) {
    merged.problem.pool = *pool;
    merged.problem.outputs = second.outputs;
    merged.outputs = reader.outputs;
    return merged;
  }
  return {};
}

}  // namespace

void fuse(std::vector<Step>& steps, const Graph& graph,
          const std::function<bool(const Problem&)>& offers) {
  const auto merge_into_readers = [&](std::size_t index) {
    const int result = steps[index].outputs[0];
    if (graph.location({result, {}}).region != Region::arena) return false;
    std::vector<std::pair<Step*, Step>> replacements;
    for (std::size_t later = index + 1; later < steps.size(); ++later) {
      if (std::ranges::count(steps[later].inputs, result) == 0) continue;
      std::optional<Step> merged = merge(steps[index], steps[later]);
      if (!merged || !offers(merged->problem)) return false;
      replacements.emplace_back(&steps[later], std::move(*merged));
    }
    for (auto& [reader, merged] : replacements) *reader = std::move(merged);
    return !replacements.empty();
  };

  for (std::size_t i = 0; i < steps.size();) {
    if (merge_into_readers(i))
      steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(i));
    else
      ++i;
  }
}

}  // namespace convlet
