// The results of explain, bench, doctor, gradcheck and heatmap.
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "app/options/values.h"
#include "app/record/output_formats.h"
#include "app/results/results.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

std::string format_flops(double flops) {
  if (flops >= 1e9) return fmt::format("{:.1f} G", flops / 1e9);
  if (flops >= 1e6) return fmt::format("{:.1f} M", flops / 1e6);
  return flops >= 1e3 ? fmt::format("{:.1f} k", flops / 1e3) : fmt::format("{:.0f}  ", flops);
}

std::string dimensions_of(const ExplainedStep& step) {
  return fmt::format("{}", fmt::join(step.shape, "x"));
}

Record step_record(const ExplainedStep& step, std::optional<double> seconds = {}) {
  const auto kernel = [](const MemoryUse& one) {
    return Record({{"kernel", one.name}, {"workspace_bytes", one.bytes}});
  };
  return Record("Step", {{"layer", step.layer},
                         {"phase", step.phase},
                         {"op", step.op},
                         {"kernel", step.kernel},
                         {"shape", step.shape},
                         {"bytes", step.bytes},
                         {"workspace_bytes", step.workspace_bytes},
                         {"flops", step.flops},
                         {"repeated", step.repeated},
                         {"seconds", seconds},
                         {"chain", step.chain},
                         {"strips", step.strips}})
      .add_json({{"passed_over", list_of(step.passed_over, kernel)}});
}

std::string plan_table(const Explanation& plan, PlanPurpose purpose) {
  TextRows rows{{"layer", "op", "kernel", "shape", "bytes", "workspace", "FLOPs"}};
  double flops = 0;
  std::set<std::string> phases{"forward"};  // a GPU's joint launches can interleave the phases
  int chain = 0;
  for (const ExplainedStep& step : plan.steps) {
    if (phases.insert(step.phase).second)
      rows.push_back(
          {"", "-- " + step.phase + (step.phase == "backward" ? ", as derived --" : " --")});
    rows.push_back({step.layer + (step.repeated ? " *" : ""), step.op, step.kernel,
                    dimensions_of(step), format_bytes(step.bytes),
                    step.workspace_bytes > 0 ? format_bytes(step.workspace_bytes) : "-",
                    format_flops(step.flops)});
    if (step.chain != 0)
      rows.back().push_back(
          std::exchange(chain, step.chain) == step.chain ? "|" : std::to_string(step.strips));
    for (const MemoryUse& better : step.passed_over)
      rows.push_back({"", "  passed over:", better.name, "", "", format_bytes(better.bytes)});
    flops += step.flops;
  }
  rows.push_back({"", "total", "", "", "", "", format_flops(flops)});
  if (chain > 0) rows[0].emplace_back("strips");

  std::string text = format_table(rows, 4);
  if (purpose == PlanPurpose::mc_dropout) text += "* runs in every pass; the rest runs once\n";
  if (chain > 0)
    text +=
        "`strips` is the number of parts that the batch is cut into; each part runs through the "
        "steps marked | while it is in the cache\n";
  return text;
}

std::string timing_table(std::vector<TimedStep> steps, double peak_flops) {
  TimedStep total{{"", "total", "", {}}};
  for (const TimedStep& step : steps) total.seconds += step.seconds, total.flops += step.flops;
  steps.push_back(total);
  TextRows rows{{"layer", "op", "kernel", "shape", "ms", "share", "GFLOP/s", "of limit"}};
  for (const TimedStep& step : steps) {
    const double speed = step.flops / step.seconds;
    rows.push_back({step.layer, step.op, step.kernel, dimensions_of(step),
                    fmt::format("{:.3f}", 1e3 * step.seconds),
                    fmt::format("{:.1f}%", 100 * step.seconds / total.seconds),
                    fmt::format("{:.1f}", speed / 1e9),
                    peak_flops > 0 ? fmt::format("{:.0f}%", 100 * speed / peak_flops) : "-"});
  }
  return format_table(rows, 4);
}

}  // namespace

Record record_of(const Explanation& plan, const Model& model, const ExplainOptions& options) {
  Record record = record_on(
      plan.device, "Explanation",
      {{"model", model.text()},
       {"parameters", model.parameter_count()},
       {"peak_bytes", plan.peak_bytes},
       {"steps", list_of(plan.steps, [](const auto& step) { return step_record(step); })}});
  TextRows memory;
  Record by_use;
  ValueList uses;
  for (const auto& [name, bytes] : plan.memory) {
    memory.push_back({name, format_bytes(bytes)});
    by_use.add({{name, bytes}});
    uses.items.emplace_back(Record({{"name", name}, {"bytes", bytes}}));
  }
  memory.push_back({"peak memory, without the data set", format_bytes(plan.peak_bytes)});
  record.add_json({{"piece_size", plan.piece_size}, {"memory", uses}});
  record.add_python({{"micro_batch_size", plan.piece_size}, {"memory", by_use}, {"svg", plan.svg}});
  record.text = fmt::format("{}\nmodel   {} parameters, batches of {}x{}, {}\n\n{}\n{}",
                            device_lines(plan.device), with_commas(model.parameter_count()),
                            options.batch_size, model.shape().to_string(),
                            count_of_outputs(model.objective(), output_names(model).size()),
                            plan_table(plan, options.task), format_table(memory, 1));
  return record;
}

Record record_of(const Benchmark& result) {
  Record record = record_on(result.device, "Benchmark", {{"peak_flops", result.peak_flops}});
  record.text = device_lines(result.device) + "\n";
  if (result.peak_flops > 0)
    record.text += fmt::format(
        "limit   {:.0f} GFLOP/s of multiply-adds; a kernel that does fewer than the plain "
        "algorithm can pass it\n",
        result.peak_flops / 1e9);
  Record tasks;
  for (const TimedTask& task : result.tasks) {
    std::string key = value_text(task.task);
    replace_all(key, "-", "_");
    const auto timed = [](const TimedStep& step) { return step_record(step, step.seconds); };
    tasks.add({{key, Record("TimedTask", {{"images_per_second", task.images_per_second},
                                          {"steps", list_of(task.steps, timed)}})}});
    record.text += fmt::format("\n{}: {} images/s\n{}", value_text(task.task),
                               with_commas(std::llround(task.images_per_second)),
                               timing_table(task.steps, result.peak_flops));
  }
  return record.add_json(tasks.fields).add_python({{"tasks", tasks}});
}

Record record_of(const Diagnosis& diagnosis) {
  Record record = record_on(diagnosis.device, "Diagnosis");
  ValueList checks;
  for (const auto& [name, ok, detail, fix] : diagnosis.checks) {
    checks.items.emplace_back(
        Record("Check", {{"name", name}, {"ok", ok}, {"detail", detail}, {"fix", fix}}));
    record.text += fmt::format("{:<4}{:<11}{}\n", ok ? "ok" : "no", name, detail);
    if (!fix.empty()) record.text += fmt::format("{:15}fix: {}\n", "", fix);
  }
  record.text += "\nConvlet trains on " + record_of(diagnosis.device).text + ".\n";
  return record.add({{"checks", checks}, {"self_test_failed", diagnosis.self_test_failed}})
      .add_python({{"report", diagnosis.report}});
}

Record record_of(const std::vector<GradientCheck>& checks) {
  std::vector<Record> rows;
  rows.reserve(checks.size());
  for (const auto& [tensor, derived, measured, ok] : checks)
    rows.push_back(Record("GradientCheck", {{"ok", ok, " ", ok ? "ok" : "no"}})
                       .add_json({{"name", tensor, "tensor", tensor}})
                       .add_python({{"tensor", tensor}})
                       .add({{"derived", derived, "derived", fmt::format("{:.7f}", derived)},
                             {"measured", measured, "measured", fmt::format("{:.7f}", measured)}}));
  Record record({{"tensors", rows}});
  record.text = table_of(rows, 2);
  return record;
}

Record record_of(const Heatmaps& result, const Model& model) {
  Record record = record_on(result.device, "Heatmaps", {{"layer", result.layer}});
  const bool has_classes = !model.classes().empty();
  ValueList maps, names;
  for (std::size_t i = 0; i < result.predictions.size(); ++i) {
    const Prediction& one = result.predictions[i];
    const int c = result.classes[i];
    const std::string& name = output_names(model)[c];
    const double value = has_classes ? one.probabilities[c] : one.estimates[c].mean;
    names.items.emplace_back(name);
    maps.items.emplace_back(Record({{"input", one.input},
                                    {has_classes ? "class" : "target", name},
                                    {has_classes ? "probability" : "mean", value}}));
    if (i < result.pictured)
      record.text +=
          fmt::format("row {:<3}{}: {} ({})\n", i + 1, printable(one.input, 500), printable(name),
                      has_classes ? fmt::format("{:.1f}%", 100 * value) : format_metric(value));
  }
  return record.add_json({{"maps", maps}}).add_python({{"labels", names}});
}

}  // namespace convlet
