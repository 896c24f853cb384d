

#include <memory>

#include "cli/model_flags.h"
#include "cli/output.h"

namespace convlet::cli {
namespace {

struct ExplainFlags {
  CommonFlags common;
  ModelFlags model;
  std::string svg;
  ExplainOptions options;
};

void run(const ExplainFlags& flags) {
  const Model model = flags.model.open();
  ExplainOptions options = flags.options;
  options.device = flags.common.device;
  options.draw = !flags.svg.empty();
  claim_outputs(flags.common, {{flags.svg, OutputKind::plan}}, {flags.model.model});
  const Explanation plan = model.explain(options);
  if (options.draw) write_output(flags.svg, OutputKind::plan, plan.svg);
  print_record(flags.common, record_of(plan, model, options));
}

}  // namespace

void declare_explain(Command program) {
  const auto flags = std::make_shared<ExplainFlags>();
  ExplainOptions& options = flags->options;
  Command command = program.subcommand("explain", "Show each step's shape, kernel, bytes and FLOPs",
                                       "convlet explain vgg-bn --input-shape 3x32x32");
  flags->model.declare(command);
  command.add(options.batch_size, {.name = "batch_size", .help = "Images in a batch", .least = 1});
  command.add(options.task, {.name = "task", .help = "Which plan to show"});
  command.add(options.optimizer, "optimizer");
  command.add(options.momentum, "momentum");
  command.text({"--svg", "FILE.svg", "Draw the graph, and its memory over time"}, flags->svg);
  command.common(flags->common);
  command.overwriting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
