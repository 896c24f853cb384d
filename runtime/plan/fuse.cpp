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
    for (Step* reader : readers) {
      std::optional<Step> merged = merge(steps[index], *reader, readers.size() == 1);
      if (!merged || !offers(merged->problem)) return false;
      replacements.emplace_back(reader, std::move(*merged));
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
