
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

void run(const BenchCommand& command) {
  const Dataset data = open_data(command.data, {.shape = command.shape}, command.common);
  const Model model = Model::create(command.model, data, {.seed = command.common.seed});
  BenchOptions options = command.options;
  options.device = command.common.device;
  if (command.task) options.tasks = {*command.task};
  const Benchmark result = model.bench(data, options);
  if (result.tasks.empty())
    throw Error("MC dropout needs dropout, and the model has none; choose another --task");
  print_record(command.common, record_of(result));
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
  command.add(
      flags->shape,
      {.name = "input_shape", .value = "CxHxW", .help = "Convert the images to this shape"});
  command.add(flags->task, {.name = "task", .help = "Time only this task"});
  command.add(options.seconds, {.name = "seconds", .help = "Time for each task", .below = 3600});
  command.add(options.batch_size,
              {.name = "batch_size", .help = "Images in a batch", .least = 1, .most = 1 << 16});
  command.add(options.mc_samples,
              {.name = "mc_samples", .value = "T", .help = "Passes of MC dropout", .least = 1});
  command.common(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
