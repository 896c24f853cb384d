#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <memory>
#include <set>

#include "cli/model_flags.h"
#include "cli/output.h"
#include "runtime/system/units.h"

namespace convlet::cli {
namespace {

struct ExplainFlags {
  CommonFlags common;
  ModelFlags model;
  std::string svg;
  ExplainOptions options;
};

std::string format_flops(double flops) {
  if (flops >= 1e9) return fmt::format("{:.1f} G", flops / 1e9);
  if (flops >= 1e6) return fmt::format("{:.1f} M", flops / 1e6);
  return flops >= 1e3 ? fmt::format("{:.1f} k", flops / 1e3) : fmt::format("{:.0f}  ", flops);
}

std::string result_text(const ExplainFlags& flags, const Model& model, const Explanation& plan) {
  std::vector<std::vector<std::string>> steps{
      {"layer", "op", "kernel", "shape", "bytes", "workspace", "FLOPs", "strips"}};
  double flops = 0;
  std::set<std::string> phases{"forward"};  // a GPU's joint launches mix them where they meet
  int chain = 0;
  for (const ExplainedStep& step : plan.steps) {
    if (phases.insert(step.phase).second)
      steps.push_back(
          {"", step.phase == "backward" ? "-- backward, as derived --" : "-- " + step.phase + " --",
           "", "", "", "", "", ""});
    steps.push_back({step.layer + (step.repeated ? " *" : ""), step.op, step.kernel,
                     fmt::format("{}", fmt::join(step.shape, "x")), format_bytes(step.bytes),
                     step.workspace_bytes > 0 ? format_bytes(step.workspace_bytes) : "-",
                     format_flops(step.flops),
                     step.chain == 0 ? ""
                     : std::exchange(chain, step.chain) == step.chain
                         ? "|"
                         : std::to_string(step.strips)});
    for (const MemoryUse& better : step.passed_over)
      steps.push_back(
          {"", "  passed over:", better.name, "", "", format_bytes(better.bytes), "", ""});
    flops += step.flops;
  }
  steps.push_back({"", "total", "", "", "", "", format_flops(flops), ""});

  if (chain == 0)
    for (std::vector<std::string>& row : steps) row.pop_back();

  std::vector<std::vector<std::string>> memory;
  memory.reserve(plan.memory.size() + 1);
  for (const MemoryUse& use : plan.memory) memory.push_back({use.name, format_bytes(use.bytes)});
  memory.push_back({"peak memory, without the data set", format_bytes(plan.peak_bytes)});

  return fmt::format(
      "device  {}\nmodel   {} parameters, batches of {}x{}, {} {}\n\n{}{}{}\n{}",
      describe(plan.device), with_commas(model.parameter_count()), flags.options.batch_size,
      model.shape().to_string(), std::max(model.classes().size(), model.target_names().size()),
      model.target_names().empty() ? "classes"
      : model.classes().empty()    ? "targets"
                                   : "labels",
      format_table(steps, 4),
      flags.options.task == PlanPurpose::mc_dropout ? "* runs in every pass; the rest runs once\n"
                                                    : "",
      chain > 0 ? "a number under `strips` cuts the batch into so many, and each goes on through "
                  "the steps marked | while it is in the cache\n"
                : "",
      format_table(memory, 1));
}

Json result_json(const Model& model, const Explanation& plan) {
  const auto list = [](const std::vector<MemoryUse>& uses, const char* name, const char* bytes) {
    Json items = Json::array();
    for (const MemoryUse& use : uses) items.push_back({{name, use.name}, {bytes, use.bytes}});
    return items;
  };
  Json json = device_json(plan.device);
  json["model"] = model.text();
  json["parameters"] = model.parameter_count();
  json["peak_bytes"] = plan.peak_bytes;
  json["piece_size"] = plan.piece_size;
  json["memory"] = list(plan.memory, "name", "bytes");
  for (const ExplainedStep& step : plan.steps)
    json["steps"].push_back({{"layer", step.layer},
                             {"phase", step.phase},
                             {"op", step.op},
                             {"kernel", step.kernel},
                             {"shape", step.shape},
                             {"bytes", step.bytes},
                             {"workspace_bytes", step.workspace_bytes},
                             {"flops", step.flops},
                             {"repeated", step.repeated},
                             {"chain", step.chain},
                             {"strips", step.strips},
                             {"passed_over", list(step.passed_over, "kernel", "workspace_bytes")}});
  return json;
}

void run(const ExplainFlags& flags) {
  const Model model = flags.model.open();
  ExplainOptions options = flags.options;
  options.device = flags.common.device;
  options.draw = !flags.svg.empty();
  claim_outputs(flags.common, {{flags.svg, OutputKind::plan}}, {flags.model.model});
  const Explanation plan = model.explain(options);
  if (options.draw) write_output(flags.svg, OutputKind::plan, plan.svg);
  print_result(flags.common.json ? to_text(result_json(model, plan))
                                 : result_text(flags, model, plan));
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
