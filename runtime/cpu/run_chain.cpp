#include "runtime/cpu/run_chain.h"

#include <cstring>
#include <optional>

#include "runtime/plan/chain.h"
#include "runtime/system/stopwatch.h"

namespace convlet::cpu {
namespace {

using Outputs = decltype(Buffers::outputs);

class ChainRunner {
 public:
  ChainRunner(std::span<const Step> steps, std::span<const Buffers> wholes)
      : steps_(steps),
        wholes_(wholes),
        chain_(*steps[0].chain),
        workspace_(static_cast<std::byte*>(wholes[0].workspace)) {}

  void run(ThreadPool& pool, std::span<double> seconds) const {
    const int strips = chain_.strips.count();
    const int parts = chain_.sum_bytes > 0 ? Chain::sum_parts : strips;
    pool.for_each(parts, [&](int part, int thread) {
      const Interval some = Interval::part(strips, part, parts);
      for (int strip = some.first; strip < some.end; ++strip) {
        Lookahead next = strip + 1 < strips ? memory_of(strip + 1) : Lookahead{};
        for (int i = 0; i < chain_.size(); ++i) {
          const auto watch =
              thread == 0 && !seconds.empty() ? std::optional(Stopwatch()) : std::nullopt;
          const Outputs outputs = run_link(i, strip, thread, next);
          if (reduces(steps_[i].problem))
            merge(i, sums(i, part), outputs, {some.first, strip}, {strip, strip + 1});
          if (watch) seconds[i] += watch->seconds();
        }
      }
    });
    if (chain_.sum_bytes == 0) return;
    constexpr std::size_t bytes_per_task = 4096;
    const int shares = static_cast<int>(
        std::min<std::size_t>(chain_.sum_bytes / bytes_per_task + 1, pool.threads()));
    pool.for_each(shares, [&](int share, int /*thread*/) {
      for (int i = 0; i < chain_.size(); ++i)
        for (int part = 0; part < parts && reduces(steps_[i].problem); ++part) {
          const Interval some = Interval::part(strips, part, parts);
          merge(i, wholes_[i].outputs, sums(i, part), {0, some.first}, some, {share, shares});
        }
    });
  }

 private:
  Lookahead memory_of(int strip) const {
    Lookahead memory;
    const int sample = chain_.strips.samples(strip).first;
    const auto add = [&](const Chain::Operand& operand, const void* whole) {
      if (operand.cold_bytes > 0)
        memory.add(
            static_cast<const std::byte*>(whole) + sample * operand.sample_bytes + operand.offset,
            operand.cold_bytes);
    };
    for (int i = 0; i < chain_.size(); ++i) {
      const Chain::Link& link = chain_.links(strip)[i];
      for (std::size_t k = 0; k < link.inputs.size(); ++k)
        add(link.inputs[k], wholes_[i].inputs[k]);
      for (std::size_t k = 0; k < link.outputs.size(); ++k)
        add(link.outputs[k], wholes_[i].outputs[k]);
    }
    return memory;
  }

  Outputs run_link(int i, int strip, int thread, Lookahead& next) const {
    const Chain::Link& link = chain_.links(strip)[i];
    const int sample = chain_.strips.samples(strip).first;
    std::byte* const scratch = workspace_ + chain_.scratch_offset(thread);
    const auto find = [&]<class Byte>(const Chain::Operand& operand, Byte* whole) {
      return (operand.in_scratch ? scratch : whole + sample * operand.sample_bytes) +
             operand.offset;
    };
    Buffers buffers = wholes_[i];
    for (std::size_t k = 0; k < link.inputs.size(); ++k)
      buffers.inputs[k] = find(link.inputs[k], static_cast<const std::byte*>(buffers.inputs[k]));
    for (std::size_t k = 0; k < link.outputs.size(); ++k)
      buffers.outputs[k] = find(link.outputs[k], static_cast<std::byte*>(buffers.outputs[k]));
    buffers.workspace = scratch + link.workspace_offset;
    buffers.lookahead = &next;
    StepState state;
    if (std::holds_alternative<op::Dropout>(steps_[i].problem.op)) {
      state = *static_cast<const StepState*>(buffers.inputs[1]);
      state.first_sample += sample;
      buffers.inputs[1] = &state;
    }
    link.kernel.run(buffers);
    for (const Chain::Copy& copy : link.copies)
      std::memcpy(find(copy.to, static_cast<std::byte*>(wholes_[i].outputs[copy.output])),
                  scratch + copy.from, copy.bytes);
    return buffers.outputs;
  }

  Outputs sums(int i, int part) const {
    std::byte* const first = workspace_ + part * chain_.sum_bytes + chain_.sum_offsets[i];
    return {first, first + sizeof(float) * steps_[i].problem.outputs[0].size()};
  }

  /// Which part of the elements a thread takes.
  struct Share {
    int part, parts;
  };

  /// Merges step i's result for the strips `added` into its result for the strips `done`.
  void merge(int i, const Outputs& to, const Outputs& more, Interval done, Interval added,
             Share share = {0, 1}) const {
    const Problem& problem = steps_[i].problem;
    const Interval some = Interval::part(problem.outputs[0].size(), share.part, share.parts);
    const auto floats = [&](void* all) { return static_cast<float*>(all) + some.first; };
    if (done.size() > 0 && std::holds_alternative<op::BatchStats>(problem.op)) {
      const auto lines_until = [&](int strip) {
        return static_cast<float>(chain_.strips.lines_before(strip, problem.inputs[0].h) -
                                  chain_.strips.lines_before(done.first, problem.inputs[0].h));
      };
      const float old_share = lines_until(done.end) / lines_until(added.end),
                  new_share = 1 - old_share;
      float *mean = floats(to[0]), *variance = floats(to[1]);
      for (int c = 0; c < some.size(); ++c) {
        const float apart = floats(more[0])[c] - mean[c];
        mean[c] += new_share * apart;
        variance[c] += new_share * (floats(more[1])[c] - variance[c] + old_share * apart * apart);
      }
      return;
    }
    for (std::size_t k = 0; k < problem.outputs.size(); ++k) {
      float* sum = floats(to[k]);
      const float* term = floats(more[k]);
      if (done.size() == 0)
        std::copy_n(term, some.size(), sum);
      else
        for (int e = 0; e < some.size(); ++e) sum[e] += term[e];
    }
  }

  std::span<const Step> steps_;
  std::span<const Buffers> wholes_;
  const Chain& chain_;
  std::byte* workspace_;
};

}  // namespace

void run_chain(std::span<const Step> steps, std::span<const Buffers> wholes, ThreadPool& pool,
               std::span<double> seconds) {
  ChainRunner(steps, wholes).run(pool, seconds);
}

}  // namespace convlet::cpu
