#include "cli/train.h"

#include <fmt/format.h>

#include <memory>

#include "app/options/check.h"
#include "app/system/output_lock.h"
#include "cli/interrupt.h"
#include "cli/mpi_group.h"
#include "runtime/system/stopwatch.h"

namespace convlet::cli {
namespace {

void claim(const TrainFlags& flags, const std::vector<std::string>& inputs) {
  claim_outputs(flags.common,
                {{flags.output, OutputKind::model}, {flags.log, OutputKind::training_log}}, inputs);
  // A file at the checkpoint's path needs no --overwrite, since training renames it.
  claim_outputs({.overwrite = true},
                {{flags.setup.training.checkpoint.path.string(), OutputKind::model},
                 {flags.log, OutputKind::training_log}},
                inputs);
}

/// Checks the flags against each other and fills in what follows from them.
TrainFlags completed(TrainFlags flags) {
  TrainOptions& options = flags.setup.training;
  const std::string weights = flags.setup.creating.weights.string();
  std::vector inputs{flags.data, flags.setup.model};
  options.output.keep_earlier =
      !flags.common.overwrite && (flags.output.empty() || !weights.empty());
  if (flags.output.empty()) {
    flags.output = "model.safetensors";
    inputs.push_back(weights);  // only -o may replace them
  }
  options.output.path = flags.output;
  if (flags.checkpoint && options.epochs != 0 && !os::is_stream(flags.output))
    options.checkpoint.path = flags.output + ".checkpoint";
  try {
    check_options(flags.setup);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  if (!weights.empty())
    for (const auto& written : {std::filesystem::path(flags.log), options.checkpoint.path})
      check_not_an_input(written, std::array{weights});
  claim(flags, inputs);

  apply_common_flags(flags.setup, flags.common);
  options.device = with_processes(flags.common.device);
  return flags;
}

TrainResult train_with_progress(const TrainFlags& flags, const Dataset& data, Model& model,
                                Narrator& narrator) {
  int member = 1;
  std::vector<EpochResult> done;
  // The log is rewritten whole, which would cost O(epochs²). So after 100 epochs, a write is
  // skipped if writing would cost over 5% of the time.
  Stopwatch since_logged;
  double seconds_to_log = 0;
  const auto write_log = [&](bool is_last) {
    if (flags.log.empty() || rank() > 0 || member > 1) return;
    if (!is_last && (os::is_stream(flags.log) ||
                     (done.size() > 100 && since_logged.seconds() < 20 * seconds_to_log)))
      return;
    try {
      since_logged = {};
      write_output(flags.log, OutputKind::training_log, training_log_csv(done, model));
      seconds_to_log = since_logged.seconds();
    } catch (const Error& error) {
      print_warning(error.what());  // for example, Excel has locked it; keep training
    }
  };
  TrainOptions options = flags.setup.training;
  options.callbacks.on_start = [&](const TrainStart& start) {
    catch_interrupts();
    member = start.member;
    done = start.epochs_done;
    write_log(false);
  };
  options.callbacks.on_epoch = [&](const EpochResult& epoch) {
    done.push_back(epoch);
    write_log(epoch.epoch == narrator.epochs && options.members > 1);
  };
  narrator.attach(options);
  options.should_stop = stop_requested;
  try {
    TrainResult result = train(model, data, options);
    write_log(true);
    return result;
  } catch (const Diverged& error) {
    write_log(true);
    if (rank() > 0) throw;
    // Do not replace an existing model: weights that were about to diverge are rarely better.
    std::error_code ignored;
    const std::string path =
        flags.output + (std::filesystem::is_regular_file(flags.output, ignored) ? ".diverged" : "");
    if (!done.empty()) model.save_keeping_earlier(path, print_warning);
    if (!options.checkpoint.path.empty())
      std::filesystem::remove(options.checkpoint.path, ignored);  // it would only diverge again
    if (done.empty()) throw;
    throw Error(fmt::format("{}. The last good model, after {} epochs, is saved in {}",
                            error.what(), done.size(), path));
  }
}

void warn_if_reading_took_longer(double reading_seconds, double training_seconds) {
  if (reading_seconds > std::max(training_seconds, 2.0))
    print_warning(fmt::format(
        "data loading is the bottleneck: it took {:.0f} s, and training {:.0f} s; smaller "
        "files would load faster",
        reading_seconds, training_seconds));
}

void run(TrainFlags flags) {
  const Stopwatch watch;
  auto [data, model, training] = set_up(flags.data, flags.setup);
  flags.setup.training = std::move(training);
  const double reading_seconds = watch.seconds();
  claim(flags, data.files());

  const auto print_line = [&](const std::string& line) { print_note(flags.common, line); };
  Narrator narrator{data,
                    model,
                    flags.data,
                    print_line,
                    [&](const DeviceInfo& device) { print_device(flags.common, device); },
                    flags.common.quiet ? nullptr : &progress_bar()};
  const TrainResult result = train_with_progress(flags, data, model, narrator);
  if (rank() > 0) return;
  if (result.interrupted) {
    note_stopped();
  } else if (!result.epochs.empty() && !flags.setup.pretrained && data.table().inputs.empty() &&
             !flags.setup.training.head_first) {
    warn_if_reading_took_longer(reading_seconds, watch.seconds() - reading_seconds);
  }
  print_end(flags, narrator, result);
}

}  // namespace

void declare_train(Command program) {
  const auto flags = std::make_shared<TrainFlags>();
  Command command = program.subcommand("train", "Train a model and save it",
                                       "convlet train digits --model lenet -o digits.safetensors");
  command.positional("DATA", flags->data, data_help);
  command.add(options_of(flags->setup).without({"seed"}));
  command.text(
      {"-o,--output", "FILE", "Where to save the model (default: model.safetensors)", "Output"},
      flags->output);
  command.text({"--log", "FILE.csv", "Write a row for each epoch", "Output"}, flags->log);
  command.add({"Output",
               {Option(flags->checkpoint, {.name = "checkpoint", .help = "Write no checkpoint"})}});
  command.common(flags->common);
  command.overwriting(flags->common);
  command.on_run_in_every_rank([flags, command] {
    flags->given = command.given_flags();
    run(completed(*flags));
  });
}

}  // namespace convlet::cli
