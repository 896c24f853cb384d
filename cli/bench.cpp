#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <memory>

#include "cli/data_flags.h"
#include "cli/output.h"

namespace convlet::cli {
namespace {

struct BenchCommand {
  CommonFlags common;
  std::string model;
  std::string data = "digits";
  std::optional<ImageShape> shape;
  std::optional<PlanPurpose> task;
  BenchOptions options;
};

std::string task_text(const TimedTask& task, double peak_flops) {
  std::vector<std::vector<std::string>> rows{
      {"layer", "op", "kernel", "shape", "ms", "share", "GFLOP/s", "of limit"}};
  TimedStep total{{"", "total", "", {}}};
  for (const TimedStep& step : task.steps) total.seconds += step.seconds, total.flops += step.flops;
  std::vector steps = task.steps;
  steps.push_back(total);
  for (const TimedStep& step : steps) {
    const double speed = step.flops / step.seconds;
    rows.push_back({step.layer, step.op, step.kernel, fmt::format("{}", fmt::join(step.shape, "x")),
                    fmt::format("{:.3f}", 1e3 * step.seconds),
                    fmt::format("{:.1f}%", 100 * step.seconds / total.seconds),
                    fmt::format("{:.1f}", speed / 1e9),
                    peak_flops > 0 ? fmt::format("{:.0f}%", 100 * speed / peak_flops) : "-"});
  }
  return fmt::format("\n{}: {} images/s\n{}", word_for(task.task, tasks),
                     with_commas(std::llround(task.images_per_second)), format_table(rows, 4));
}

std::string bench_text(const Benchmark& result) {
  std::string text = "device  " + describe(result.device) + "\n";
  if (result.peak_flops > 0)
    text += fmt::format(
        "limit   {:.0f} GFLOP/s of multiply-adds; a kernel that does fewer than the plain "
        "algorithm can pass it\n",
        result.peak_flops / 1e9);
  for (const TimedTask& task : result.tasks) text += task_text(task, result.peak_flops);
  return text;
}

Json bench_json(const Benchmark& result) {
  Json json = device_json(result.device);
  json["peak_flops"] = result.peak_flops;
  for (const TimedTask& task : result.tasks) {
    Json& timed =
        json[task.task == PlanPurpose::mc_dropout ? "mc_dropout" : word_for(task.task, tasks)];
    timed["images_per_second"] = task.images_per_second;
    for (const TimedStep& step : task.steps)
      timed["steps"].push_back({{"layer", step.layer},
                                {"op", step.op},
                                {"kernel", step.kernel},
                                {"chain", step.chain},
                                {"strips", step.strips},
                                {"seconds", step.seconds},
                                {"flops", step.flops}});
  }
  return json;
}

void run(const BenchCommand& command) {
  const Dataset data = open_data(command.data, {.shape = command.shape}, command.common);
  const Model model = Model::create(command.model, data, {.seed = command.common.seed});
  BenchOptions options = command.options;
  options.device = command.common.device;
  if (command.task) options.tasks = {*command.task};
  const Benchmark result = model.bench(data, options);
  if (result.tasks.empty())
    throw Error("MC dropout needs dropout, and the model has none; choose another --task");
  print_result(command.common.json ? to_text(bench_json(result)) : bench_text(result));
}

}  // namespace

void declare_bench(Command program) {
  const auto flags = std::make_shared<BenchCommand>();
  BenchOptions& options = flags->options;
  Command command =
      program.subcommand("bench", "Time training, inference and MC dropout, step by step",
                         "convlet bench vgg-bn --input-shape 3x32x32");
  command.positional("MODEL", flags->model, "A built-in model, layers, or a file of them");
  command.positional("DATA", flags->data,
                     "Real images, since speed depends on them (default: digits)");
command.add(flags->shape, {.name = "input_shape", .value = "CxHxW", .help = "Convert the images to this shape"});
  command.add(flags->task, {.name = "task", .help = "Time only this task"});
  command.add(options.seconds, {.name = "seconds", .help = "Time for each task", .below = 3600});
  command.add(options.batch_size, {.name = "batch_size", .help = "Images in a batch", .least = 1, .most = 1 << 16});
  command.add(options.mc_samples, {.name = "mc_samples", .value = "T", .help = "Passes of MC dropout", .least = 1});
  command.common(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
