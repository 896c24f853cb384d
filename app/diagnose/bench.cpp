#include <algorithm>
#include <cmath>

#include "app/diagnose/inspect.h"
#include "app/training/run.h"
#include "model/explain.h"
#include "model/runner.h"
#include "runtime/system/fail.h"
#include "runtime/system/stopwatch.h"

namespace convlet {
namespace {

/// Times `run_batch` as it really runs, and then again step by step, which is slower on a GPU.
TimedTask time_task(PlanPurpose task, const BenchOptions& options, Engine& engine, Device& device,
                    const auto& run_batch) {
  const auto batches_in = [&](double seconds) {
    int count = 0;
    for (const Stopwatch watch; count == 0 || watch.seconds() < seconds; ++count) run_batch();
    device.synchronize();
    return count;
  };
  batches_in(options.seconds / 4);  // warms up
  const Stopwatch watch;
  const double images = 1.0 * options.batch_size * batches_in(options.seconds);
  TimedTask timed{task, images / watch.seconds(), {}};

  std::map<const Step*, double> seconds;
  engine.memory.profile = &seconds;
  const int batches = batches_in(options.seconds / 2);
  engine.memory.profile = nullptr;
  // A shorter last micro-batch has its own plan, which is not shown. The steps that are shown are
  // scaled up to include it.
  const double micro_batches = 1.0 * options.batch_size / engine.fit.micro_batch_size;
  for (auto& [step, explained] : explain_steps(engine.fit, device)) {
    const bool per_micro_batch = step->phase != Phase::update;
    explained.flops *=
        (explained.repeated ? options.mc_samples : 1) * (per_micro_batch ? micro_batches : 1);
    timed.steps.push_back({std::move(explained),
                           seconds[step] / batches *
                               (per_micro_batch ? micro_batches / std::floor(micro_batches) : 1)});
  }
  return timed;
}

TimedTask time_training(ModelState& model, const Dataset& data, const BenchOptions& options,
                        OpenDevice& open) {
  const TrainPlan plan{.epochs = 1 << 20,
                       .batch_size = options.batch_size,
                       .optimizer = Optimizer::adam,
                       .learning_rate = 1e-3,
                       .schedule = Schedule::constant};
  const Partition all = Partition::training_only(data.impl(), labelled(data.impl()[Split::train]));
  const TrainOptions defaults;
  Run run(model, data.impl(), all, plan, defaults, open);
  return time_task(PlanPurpose::train, options, run.engine(), *open.device, [&] {
    if (!run.step()) run.end_epoch({});
  });
}

TimedTask time_inference(PlanPurpose task, const ModelState& model, const Dataset& data,
                         const BenchOptions& options, OpenDevice& open) {
  const bool sampled = task == PlanPurpose::mc_dropout;
  const Task& kind = model.task();
  const Selection all = Selection::all(data.impl()[Split::train]);
  const TrainPlan plain;
  const LabelledImages crops = kind.make_cropper == nullptr
                                   ? LabelledImages{}
                                   : kind.make_cropper(model, all, plain)
                                         ->for_training(all, 0, 0, options.batch_size, nullptr);
  Feed batch = Feed::of(kind.make_cropper == nullptr ? all.from->images : crops.images);
  batch.count = options.batch_size;
  Engine engine = Engine::start(inference_workload(model, sampled ? Mode::sample : Mode::evaluate,
                                                   batch.pixels, {batch.count}, batch.count),
                                open);
  model.load_into(engine.memory);
  return time_task(task, options, engine, *open.device, [&] {
    const PassVisitor ignore = [](int, int, std::span<const float>) {};
    infer(engine, batch, results_per_image(model.architecture),
          {.count = sampled ? options.mc_samples : 1, .visit_tallies = ignore}, ignore);
  });
}

}  // namespace

Benchmark bench(const ModelState& model, const Dataset& data, const BenchOptions& options) {
  if (options.mc_samples < 1)
    fail_option("mc_samples", "the number of MC samples must be at least 1, not {}",
                options.mc_samples);
  model.check_shape(data.impl());
  // Take whole batches only, spread evenly over the data, which may be sorted by class.
  constexpr std::size_t most_bytes = 64 << 20;
  const std::size_t size = usable_batch_size(options.batch_size, INT32_MAX);
  const std::size_t count = data.size(Split::train);
  if (count == 0) fail("{} has no training images to time", data.impl().name);
  std::vector<std::size_t> picks(
      size * std::max<std::size_t>(
                 1, std::min(count, most_bytes / model.architecture.image.size()) / size));
  for (std::size_t i = 0; i < picks.size(); ++i) picks[i] = i * count / picks.size();
  const Dataset batches = data.subset(Split::train, picks);

  OpenDevice open = open_device(options.device);
  ModelState copy = model;
  Benchmark result{{}, open.device->peak_flops(), {}};
  for (const PlanPurpose task : options.tasks) try {
      if (task == PlanPurpose::train)
        result.tasks.push_back(time_training(copy, batches, options, open));
      else if (task == PlanPurpose::predict || copy.shape_graph.dropout_layers > 0)
        result.tasks.push_back(time_inference(task, copy, batches, options, open));
    } catch (const DeviceError& error) {
      open.fail_while_running(error);
    }
  result.device = open.info;
  result.peak_flops =
      std::max(result.peak_flops, open.device->peak_flops());  // noise only lowers it
  return result;
}

}  // namespace convlet
