#include <fmt/core.h>

#include <memory>

#include "cli/csv.h"
#include "cli/data_flags.h"
#include "cli/output.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

constexpr std::size_t most_listed = 10;

struct AuditCommand {
  CommonFlags common;
  std::string data;
  SetupOptions setup;
  AuditOptions options;
  std::string output;
  std::string report;
};

std::string suspects_csv(const Audit& audit) {
  std::string csv = "input,split,index,label,likely,score\n";
  for (const Suspect& one : audit.suspects)
    csv += fmt::format("{},{},{},{},{},{}\n", csv_text(one.input), word_for(one.split, splits),
                       one.index, csv_text(one.answer), csv_text(one.likely_answer), one.score);
  return csv;
}

Json audit_json(const Audit& audit, ObjectiveKind objective) {
  const auto answer = [&](const std::string& text, const std::vector<float>& targets) {
    if (objective != ObjectiveKind::regression) return Json(text);
    return targets.size() == 1 ? Json(targets[0]) : Json(targets);
  };
  Json json = device_json(audit.device);
  json.update({{"images", audit.images},
               {"doubted", audit.doubted},
               {"suspects", Json::array()},
               {"duplicates", Json::array()}});
  for (const Suspect& one : audit.suspects)
    json["suspects"].push_back({{"input", one.input},
                                {"split", word_for(one.split, splits)},
                                {"index", one.index},
                                {"label", answer(one.answer, one.targets)},
                                {"likely", answer(one.likely_answer, one.likely_targets)},
                                {"score", one.score}});
  for (const std::vector<AuditedImage>& group : audit.duplicates) {
    Json entry;
    for (const AuditedImage& copy : group) {
      entry["inputs"].push_back(copy.input);
      entry["splits"].push_back(word_for(copy.split, splits));
    }
    json["duplicates"].push_back(std::move(entry));
  }
  return json;
}

std::string audit_text(const Audit& audit) {
  const auto shown = [](const std::string& answer) {
    return answer.empty() ? "nothing" : printable(answer);
  };
  std::string text = fmt::format("{} of {} labels are doubted\n", with_commas(audit.doubted),
                                 with_commas(audit.images));
  for (const Suspect& one : std::span(audit.suspects).first(std::min(audit.doubted, most_listed)))
    text += fmt::format("  {:5.1f}%  {} ({}) is labelled {}, and looks like {}\n", 100 * one.score,
                        printable(one.input, 500), word_for(one.split, splits), shown(one.answer),
                        shown(one.likely_answer));
  if (audit.doubted > most_listed) text += "  and more, which -o and --report list\n";

  const auto across = std::ranges::count_if(audit.duplicates, [](const auto& group) {
    return group.front().split != group.back().split;
  });
  text += fmt::format("groups of duplicates: {}, of which {} across splits\n",
                      with_commas(audit.duplicates.size()), across);
  for (const auto& group :
       std::span(audit.duplicates).first(std::min(audit.duplicates.size(), most_listed)))
    text += fmt::format("  {} ({}) and {} ({}){}\n", printable(group.front().input, 500),
                        word_for(group.front().split, splits), printable(group.back().input, 500),
                        word_for(group.back().split, splits),
                        group.size() > 2 ? fmt::format(", and {} more", group.size() - 2) : "");
  if (audit.duplicates.size() > most_listed) text += "  and more, which --json and --report list\n";
  return text;
}

void run(AuditCommand command) {
  const Output suspects{command.output, OutputKind::suspects};
  const Output report{command.report, OutputKind::audit_report};
  claim_outputs(command.common, {suspects, report}, {command.data, command.setup.model});
  apply_common_flags(command.setup, command.common);
  const Setup setup = set_up(command.data, command.setup);
  claim_outputs(command.common, {suspects, report}, setup.data.files());
  print_note(command.common, "data    " + setup.data.description());
  command.options.report = !command.report.empty();
  const Audit result = audit(setup, command.options);
  print_device(command.common, result.device);

  if (!command.output.empty()) suspects.save(command.common, suspects_csv(result));
  if (command.options.report) report.save(command.common, result.report);
  print_result(command.common.json ? to_text(audit_json(result, setup.data.objective()))
                                   : audit_text(result));
}

}  // namespace

void declare_audit(Command program) {
  const auto flags = std::make_shared<AuditCommand>();
  Command command =
      program.subcommand("audit", "Find likely wrong labels, and images that are there twice",
                         "convlet audit digits --report audit.html");
  command.positional("DATA", flags->data, data_help);
  command.add(flags->setup.training.epochs, {.name = "epochs", .help = "Epochs for each fold", .by_default = "as for train", .least = 1});
  command.add(options_of(flags->setup).only({"model", "offline", "augment"}) +
              options_of(flags->setup.reading));
  command.text({"-o,--output", "FILE.csv", "Write a row for each suspect"}, flags->output);
  command.text({"--report", "FILE.html", "Write a page that shows them, and the duplicates"},
               flags->report);
  command.add(flags->options.folds, {.name = "folds", .value = "K", .help = "Folds of cross-validation", .least = 2, .most = 1000});
  command.common(flags->common);
  command.overwriting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
