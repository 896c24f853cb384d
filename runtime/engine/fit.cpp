#include "runtime/engine/fit.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "runtime/engine/job_size.h"
#include "runtime/engine/race.h"
#include "runtime/plan/chain.h"
#include "runtime/plan/tuner.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

std::size_t program_bytes(const Workload& workload) {
  // For stacks and code that has not run yet. Rounding keeps plans the same from run to run.
  constexpr std::size_t margin = 2 << 20;
  return round_up<std::size_t>(resident_bytes() + margin, 1 << 20) + workload.host_bytes;
}

class Fitter {
 public:
  Fitter(const Workload& workload, const JobCost& cost, OpenDevice& open, std::size_t cap)
      : workload_(workload), cost_(cost), open_(open), batch_size_(workload.batch_size) {
    Device& device = *open.device;
    if (device.is_host()) batch_size_ = workload.cpu_batch_size.value_or(batch_size_);
    // Linux grants any request and kills the process later, so the CPU too has to be planned for.
    held_ = device.is_host() ? program_bytes(workload) : device.own_bytes();
    const std::size_t there = device.is_host() ? obtainable_memory() : device.free_bytes() + held_;
    const std::size_t allowed = open.options.memory_limit.value_or(unlimited);
    limited_by_user_ = allowed < there;
    limit_ = std::min(there, allowed);
    budget_ = std::min(cap, limit_ - std::min(limit_, held_));
  }

  Fit run() {
    Fit fit = largest_micro_batch_that_fits();
    if (open_.options.tune || !open_.device->is_host()) {
      tuning_ = true;
      for (const auto& [key, plan] : fit.plans)
        if (should_tune(key, fit.micro_batch_size)) steps_to_tune_ += plan.steps.size();
      if (std::optional<Fit> tuned = fit_micro_batch(fit.micro_batch_size, 0))
        fit = std::move(*tuned);
      tuning_ = false;
    }
    fit.held_bytes += held_;
    std::string& note = open_.info.memory;
    note.clear();
    if (fit.micro_batch_size < batch_size_)
      note = fmt::format("each batch runs in micro-batches of {}, as {}", fit.micro_batch_size,
                         past_index_limit_ ? describe_index_limit() : describe_limit());
    if (workload_.tally_graphs && !open_.device->is_host())
      add_if_room(fit, workload_.tally_graphs(fit.micro_batch_size));
    if (workload_.resident_graphs && !open_.device->is_host()) {
      fit.resident = add_if_room(fit, workload_.resident_graphs(fit.micro_batch_size));
      note += fmt::format(
          "{}{}", note.empty() ? "" : "; ",
          fit.resident ? "the images stay on the card"
                       : "the images do not fit the card, so batches are sent ahead of their turn");
    }
    return fit;
  }

 private:
  bool should_tune(const PlanKey& key, int micro_batch_size) const {
    return open_.options.tune || cost_.is_worth_tuning(key, micro_batch_size);
  }

  void tune(const Problem& problem, std::vector<Kernel>& kernels, std::size_t workspace_limit) {
    const DeviceOptions& asked = open_.options;
    TunerOptions options{workspace_limit};
    if (asked.precision != Precision::fp32) options.tolerance = 2e-2F;
    if (asked.on_tuning)
      options.on_measuring = [&] {
        asked.on_tuning(steps_tuned_, std::max(steps_to_tune_, steps_tuned_ + 1));
      };
    for (const std::string& wrong : rank_by_time(problem, kernels, *open_.device, options))
      open_.add_reason(wrong + " was given up: it computes wrong numbers");
    ++steps_tuned_;
  }

  void add_plans(Fit& fit, const Graphs& graphs, std::size_t workspace_limit, bool pack = false) {
    PlanOptions options{
        .workspace_limit = workspace_limit, .fuse = open_.options.fuse, .constant_weights = pack};
    if (!open_.device->is_host()) options.avoid = open_.failed_kernels;
    for (const auto& [key, graph] : graphs) {
      if (!tuning_ && !open_.device->is_host())
        options.rank = [&](const Problem& /*problem*/, std::vector<Kernel>& kernels) {
          rank_without_timing(kernels, workspace_limit);
        };
      if (tuning_)
        options.rank = [&, times = should_tune(key, fit.micro_batch_size)](
                           const Problem& problem, std::vector<Kernel>& kernels) {
          if (times || !rank_without_timing(kernels, workspace_limit))
            tune(problem, kernels, workspace_limit);
        };
      fit.plans[key] = make_plan(graph, *open_.device, options);
      fit.bytes = shared(fit.bytes, fit.plans[key].region_bytes);
      if (!open_.device->is_host()) continue;
      constexpr std::size_t bytes_of_a_step = 3072;  // with its node of the graph
      constexpr std::size_t bytes_of_a_link = 1536;
      for (const Step& step : fit.plans[key].steps)
        fit.held_bytes +=
            bytes_of_a_step + (step.chain ? bytes_of_a_link * step.chain->variants.size() : 0);
    }
  }

  /// Lowers the workspace limit until the plans fit, but not below `worth_keeping` bytes.
  std::optional<Fit> fit_micro_batch(int micro_batch_size, std::size_t worth_keeping) {
    needed_ = unlimited;
    Graphs graphs;
    try {
      graphs = workload_.graphs(micro_batch_size);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::memory || micro_batch_size == 1) throw;
      return std::nullopt;  // a tensor is too large for the kernels to index
    }
    // On a GPU, a workspace over 1 GiB gains less than keeping the images on the card does.
    const std::size_t usual_limit = open_.device->is_host() ? unlimited : std::size_t{1} << 30;
    std::size_t workspace_limit =
        std::min(budget_, open_.options.workspace_limit.value_or(usual_limit));
    for (bool pack = workload_.constant_weights;; pack = false) {
      Fit fit{micro_batch_size};
      add_plans(fit, graphs, workspace_limit, pack);
      if (fit.held_bytes + total(fit.bytes) <= budget_) return fit;
      if (pack) continue;
      needed_ = std::min(needed_, held_ + fit.held_bytes + total(fit.bytes));
      std::size_t largest = 0;
      for (const auto& [key, plan] : fit.plans)
        for (const Step& step : plan.steps)
          largest = std::max(largest, step.kernel.workspace_bytes);
      if (largest <= worth_keeping) return std::nullopt;
      workspace_limit = std::max(worth_keeping, largest - largest / 8 - 1);
    }
  }

  Fit largest_micro_batch_that_fits() {
    const int whole = batch_size_;
    // A kernel without its few kilobytes of workspace is far slower than an extra micro-batch.
    const std::size_t small = budget_ / 16;
    if (std::optional<Fit> fit =
            fit_micro_batch(whole, workload_.may_split && whole > 1 ? small : 0))
      return std::move(*fit);
    const std::size_t whole_needs = needed_;
    past_index_limit_ = needed_ == unlimited;

    for (int micro_batch = whole, micro_batches = 2; micro_batch > 1;
         micro_batches += 1 + micro_batches / 8) {
      micro_batch = divide_up(whole, micro_batches);
      std::optional<Fit> fit = fit_micro_batch(micro_batch, micro_batch > 1 ? small : 0);
      if (fit && workload_.may_split) return std::move(*fit);
      if (fit)
        fail(ErrorKind::memory,
             "{}; in micro-batches, batch norm would give other results, so use {}, or {}, or "
             "accept that with {}",
             past_index_limit_ ? describe_index_limit()
                               : fmt::format("a batch of {} needs {}, and {}", whole,
                                             format_bytes(whole_needs), describe_limit()),
             // An unsplit batch needs no buffer for summed gradients, and batch norm needs two
             // images.
             option("batch_size", std::max(micro_batch, std::min(2, whole - 1))),
             option("freeze", "batchnorm"), option("split_batchnorm", true));
    }
    const std::string cause = fmt::format("even one image at a time needs {}, and {}",
                                          format_bytes(needed_), describe_limit());
    if (!limited_by_user_) throw DeviceError(cause, ErrorKind::memory);
    throw Error(ErrorKind::memory, cause + "; raise the limit, or use a smaller model or data set",
                "memory_limit", cause.size());
  }

  std::string describe_limit() const {
    return limited_by_user_ ? fmt::format("{} is {}", option("memory_limit"), format_bytes(limit_))
                            : fmt::format("only {} is available", format_bytes(held_ + budget_));
  }
  std::string describe_index_limit() const {
    return fmt::format("a batch of {} has a tensor past the limit of {} elements", batch_size_,
                       max_tensor_elements);
  }

  bool add_if_room(Fit& fit, const Graphs& graphs) {
    Fit extra{.bytes = fit.bytes};
    add_plans(extra, graphs, 0);
    if (extra.plans.empty() || total(extra.bytes) > budget_) return false;
    fit.plans.merge(extra.plans);
    fit.bytes = extra.bytes;
    return true;
  }

  const Workload& workload_;
  const JobCost& cost_;
  OpenDevice& open_;
  int batch_size_;
  std::size_t held_;
  std::size_t limit_;
  std::size_t budget_;      // for the plans' regions
  std::size_t needed_ = 0;  // the least that the last micro-batch size that failed would need
  bool limited_by_user_;
  bool past_index_limit_ = false;
  bool tuning_ = false;
  std::size_t steps_to_tune_ = 0;
  std::size_t steps_tuned_ = 0;
};

}  // namespace

Fit fit_into_memory(const Workload& workload, OpenDevice& open) {
  const JobCost cost(workload, open);
  while (true) try {
      return Fitter(workload, cost, open, unlimited).run();
    } catch (const DeviceError& error) {
      open.recover_from(error);
    }
}

Engine Engine::start(const Workload& workload, OpenDevice& open) {
  if (!open.device) open.use_gpu();  // the card was lost, so this throws the reason again
  const JobCost cost(workload, open);
  open.job = cost.signature();
  const double samples = workload.size.value_or(JobSize{}).samples;
  std::optional<Race> race;
  if (open.chooses_by_job && samples >= cost.samples_worth_a_gpu())
    if (const std::string gpu = open.find_gpu(); !gpu.empty()) {
      const std::string why = race.emplace(open.options, gpu, cost.signature()).why_cpu_is_better();
      why.empty() ? open.use_gpu() : open.prefer_cpu(why);
    }

  std::size_t cap = unlimited;
  for (int refusals = 0;;) {
    std::size_t asked = 0;
    try {
      Fit fit = Fitter(workload, cost, open, cap).run();
      asked = total(fit.bytes);
      Memory memory(*open.device, fit.bytes);
      std::optional engine = Engine{std::move(fit), std::move(memory)};
      if (open.device->is_host()) {
        if (!open.has_surveyed) engine->outgrown_at = cost.samples_worth_a_gpu();
        return std::move(*engine);
      }
      engine->memory.waits_for_each_kernel = open.must_find_crash();
      for (const auto& [key, plan] : engine->fit.plans) engine->memory.dry_run(plan);
      if (race && cost.is_worth_a_race() && !engine->memory.waits_for_each_kernel)
        race->run_unless_known(workload, *engine, *open.device);
      if (const std::string why = race ? race->why_cpu_is_better() : ""; !why.empty()) {
        engine.reset();
        open.prefer_cpu(why);
        cap = unlimited;
        continue;
      }
      if (!engine->memory.has_recorded_all())
        open.add_reason("CUDA graphs were given up, so each kernel is launched by itself");
      if (const double enough = cost.samples_worth_tuning(engine->fit.micro_batch_size);
          samples < enough)
        engine->outgrown_at = enough;
      return std::move(*engine);
    } catch (const OutOfMemory&) {
      // First plan again with the current free memory. If that fails too, memory is fragmented, so
      // ask for 25% less.
      if (++refusals > 1 || open.device->is_host()) cap = asked - asked / 4;
    } catch (const DeviceError& error) {
      open.recover_from(error);
      cap = unlimited;
    }
  }
}

}  // namespace convlet
