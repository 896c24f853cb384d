#include <fmt/core.h>

#include "cli/train.h"

namespace convlet::cli {

void print_end(const TrainFlags& flags, const Narrator& narrator, const TrainResult& result) {
  const std::filesystem::path& checkpoint = flags.setup.training.checkpoint.path;
  std::error_code ignored;
  const std::string output = result.finished               ? flags.output
                             : exists(checkpoint, ignored) ? checkpoint.string()
                                                           : "";
  if (result.interrupted)
    print_warning(result.finished
                      ? "stopped before the test; the model is trained, and saved in " + output
                  : output.empty() ? "stopped, with no checkpoint"
                                   : "stopped, and saved in " + output +
                                         "; run the same command with --resume to go on");
  const std::string kept = explain_kept_epoch(result, flags.setup.training);
  const Advice advice = advice_for(flags, narrator.data, result);
  Record record = record_of(result, narrator.data, narrator.model,
                            advice.commands.empty() ? "" : advice.commands[0]);
  if (flags.common.json) return print_record(flags.common, record.add({{"output", output}}));
  if (result.interrupted) return;

  print_result(fmt::format("{}{}saved {}\n", kept, record.text, output));
  narrator.summarize(result);
  if (!advice.commands.empty())
    narrator.note(fmt::format("next    {}:", advice.reason));
  else if (!result.epochs.empty() && !result.folds)
    narrator.note(std::string("result  nothing was held out, so nothing was measured; add more") +
                  (flags.setup.creating.weights.empty() ? ", or --folds 5" : " data"));
  for (const std::string& command : advice.commands) narrator.note("        " + command);
}

}  // namespace convlet::cli
