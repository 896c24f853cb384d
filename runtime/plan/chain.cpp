#include "runtime/plan/chain.h"

#include <algorithm>
#include <optional>
#include <set>

#include "runtime/plan/arena.h"

namespace convlet {
namespace {

/// Lays out one variant of a chain.
class Linker {
 public:
  Linker(const StepRun& run, const Strips& strips, int strip, int samples, Device& device)
      : run_(run),
        strips_(strips),
        strip_(strip),
        samples_(samples),
        device_(device),
        lines_(run.lines(strips, strip)),
        ranges_(run.steps.size() * slots) {}

  std::optional<std::vector<Chain::Link>> links() {
    std::vector<Chain::Link> links;
    for (int i = 0; i < std::ssize(run_.steps); ++i) {
      std::optional<Kernel> kernel = reserve(i);
      if (!kernel) return {};
      links.push_back({std::move(*kernel)});
    }
    scratch_bytes = round_up(place_in_arena(ranges_), arena_alignment);
    for (int i = 0; i < std::ssize(links); ++i) connect(i, links[i]);
    return links;
  }

  std::size_t scratch_bytes = 0;

 private:
  // Each step has a range of scratch for each output, and one for its workspace.
  static constexpr std::size_t slots = std::tuple_size_v<decltype(Buffers::outputs)> + 1;
  LiveRange& range(int step, std::size_t slot) { return ranges_[step * slots + slot]; }
  LiveRange& range_of(int value) {
    const std::vector<int>& outputs = run_.steps[run_.writer(value)].outputs;
    return range(run_.writer(value), std::ranges::find(outputs, value) - outputs.begin());
  }

  Interval own_lines(int step) const {
    return strips_.lines(strip_, worked_on(run_.steps[step].problem).h);
  }
  std::size_t line_bytes(const TensorType& type) const {
    return device_.element_bytes(type.dtype) * type.w * type.c;
  }
  Chain::Operand in_whole(int value, const TensorType& type, Interval lines) {
    const bool cold = touched_.insert(value).second;
    return {false, lines.first * line_bytes(type), type.h * line_bytes(type),
            cold ? line_bytes(type) * lines.size() * samples_ : 0};
  }

  /// Uses the same algorithm as for the whole batch, so that a result does not depend on the
  /// strips.
  std::optional<Kernel> reserve(int i) {
    const Step& step = run_.steps[i];
    Problem problem = step.problem;
    problem.constant_weights = true;  // the weights do not change between strips
    if (!narrow(problem, samples_, lines_[i])) return {};
    std::vector<Kernel> kernels = device_.cores()->candidates_for_one(problem);
    const auto same = std::ranges::find(kernels, step.kernel.name, &Kernel::name);
    if (same == kernels.end()) return {};

    for (const int value : step.inputs)
      if (run_.writer(value) >= 0) range_of(value).last = i;
    for (std::size_t k = 0; k < step.outputs.size(); ++k)
      if (reduces(problem) || !run_.escapes(step.outputs[k]) || lines_[i] != own_lines(i))
        range(i, k) = {device_.bytes(problem.outputs[k]), i, i};
    range(i, slots - 1) = {same->workspace_bytes, i, i};
    return std::move(*same);
  }

  void connect(int i, Chain::Link& link) {
    const Step& step = run_.steps[i];
    for (std::size_t k = 0; k < step.inputs.size(); ++k) {
      const TensorType& type = step.problem.inputs[k];
      const int writer = run_.writer(step.inputs[k]);
      const Interval read = lines_read(step.problem, k, lines_[i]);
      if (!is_cut(step.problem, k))
        link.inputs.emplace_back();
      else if (writer < 0 || range_of(step.inputs[k]).bytes == 0)
        link.inputs.push_back(in_whole(step.inputs[k], type, read));
      else
        link.inputs.push_back({true, range_of(step.inputs[k]).offset +
                                         (read.first - lines_[writer].first) * line_bytes(type)});
    }
    for (std::size_t k = 0; k < step.outputs.size(); ++k) {
      const TensorType& type = step.problem.outputs[k];
      const LiveRange& scratch = range(i, k);
      link.outputs.push_back(scratch.bytes > 0 ? Chain::Operand{true, scratch.offset}
                                               : in_whole(step.outputs[k], type, lines_[i]));
      if (scratch.bytes == 0 || reduces(step.problem) || !run_.escapes(step.outputs[k])) continue;
      const Interval own = own_lines(i);
      link.copies.push_back({k, scratch.offset + (own.first - lines_[i].first) * line_bytes(type),
                             in_whole(step.outputs[k], type, own), own.size() * line_bytes(type)});
    }
    link.workspace_offset = range(i, slots - 1).offset;
  }

  const StepRun& run_;
  const Strips& strips_;
  int strip_;
  int samples_;
  Device& device_;
  std::vector<Interval> lines_;
  std::vector<LiveRange> ranges_;
  std::set<int> touched_;
};

}  // namespace

int StepRun::writer(int value) const {
  for (int i = 0; i < std::ssize(steps); ++i)
    for (const int output : steps[i].outputs)
      if (output == value) return i;
  return -1;
}

std::vector<Interval> StepRun::lines(const Strips& strips, int strip) const {
  std::vector<Interval> lines(steps.size());
  for (std::size_t i = steps.size(); i-- > 0;) {
    const Step& step = steps[i];
    if (lines[i].size() == 0 ||
        std::ranges::any_of(step.outputs, [&](int value) { return escapes(value); }))
      lines[i] = lines[i].with(strips.lines(strip, worked_on(step.problem).h));
    // Strips must hold whole tiles, or the rounding would differ from the whole image's.
    if (const int unit = step.kernel.line_unit; !reduces(step.problem))
      lines[i] = {lines[i].first / unit * unit,
                  std::min(round_up(lines[i].end, unit), worked_on(step.problem).h)};
    for (std::size_t k = 0; k < step.inputs.size(); ++k)
      if (const int from = is_cut(step.problem, k) ? writer(step.inputs[k]) : -1; from >= 0)
        lines[from] = lines[from].with(lines_read(step.problem, k, lines[i]));
  }
  return lines;
}

std::shared_ptr<Chain> make_chain(const StepRun& run, const Strips& strips, Device& device) {
  auto chain = std::make_shared<Chain>(Chain{strips});
  const int fewest = strips.batch / strips.groups;
  const int variants = strips.bands > 1 ? strips.bands : strips.batch % strips.groups > 0 ? 2 : 1;
  for (int variant = 0; variant < variants; ++variant) {
    Linker linker(run, strips, variant, strips.bands > 1 ? 1 : fewest + variant, device);
    std::optional<std::vector<Chain::Link>> links = linker.links();
    if (!links) return nullptr;
    chain->variants.push_back(std::move(*links));
    chain->scratch_bytes = std::max(chain->scratch_bytes, linker.scratch_bytes);
  }
  for (const Step& step : run.steps) {
    chain->sum_offsets.push_back(chain->sum_bytes);
    for (std::size_t k = 0; k < step.outputs.size(); ++k)
      if (reduces(step.problem))
        chain->sum_bytes += device.bytes(step.problem.outputs[k]);
      else if (!run.escapes(step.outputs[k]))
        chain->inner_values.push_back(step.outputs[k]);
    chain->sum_bytes = round_up(chain->sum_bytes, arena_alignment);
  }
  return chain;
}

}  // namespace convlet
