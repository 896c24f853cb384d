#include "cli/train.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "app/system/output_lock.h"
#include "cli/interrupt.h"
#include "cli/mpi_group.h"
#include "cli/progress_bar.h"
#include "runtime/system/stopwatch.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

void claim(const TrainFlags& flags, const std::vector<std::string>& inputs) {
  claim_outputs(flags.common,
                {{flags.output, OutputKind::model}, {flags.log, OutputKind::training_log}}, inputs);
  // Training itself moves a file that is in the checkpoint's way.
  claim_outputs({.overwrite = true},
                {{flags.setup.training.checkpoint.string(), OutputKind::model},
                 {flags.log, OutputKind::training_log}},
                inputs);
}

/// Checks the flags against each other and fills in what follows from them.
TrainFlags completed(TrainFlags flags) {
  TrainOptions& options = flags.setup.training;
  if (options.momentum > 0 && options.optimizer != Optimizer::sgd)
    throw UsageError("--momentum is for SGD; add --optimizer sgd, or leave it out");
  if (options.resume && flags.no_checkpoint)
    throw UsageError("--resume needs a checkpoint; leave out --no-checkpoint");

  if (flags.setup.pretrained && !flags.setup.creating.weights.empty())
    throw UsageError("--pretrained and --weights both give the weights; leave one out");

  const std::string weights = flags.setup.creating.weights.string();
  std::vector inputs{flags.data.source, flags.setup.model};
  options.keep_earlier = !flags.common.overwrite && (flags.output.empty() || !weights.empty());
  if (flags.output.empty()) {
    flags.output = "model.safetensors";
    inputs.push_back(weights);  // only -o may replace them
  }
  options.output = flags.output;
  if (!flags.no_checkpoint && options.epochs != 0 && !os::is_stream(flags.output))
    options.checkpoint = flags.output + ".checkpoint";
  if (!weights.empty())
    for (const auto& written : {std::filesystem::path(flags.log), options.checkpoint})
      check_not_an_input(written, std::array{weights});
  claim(flags, inputs);

  flags.data.apply(flags.setup, flags.common);
  options.shuffle = !flags.no_shuffle;
  options.device = with_processes(flags.common.device);
  return flags;
}

TrainResult train_with_progress(const TrainFlags& flags, const Dataset& data, Model& model) {
  std::optional<TrainingBar> bar;
  int epochs = 0;
  int member = 1;
  std::vector<EpochResult> done;
  // The file holds every epoch, so writing it after each would take time in their square.
  Stopwatch since_logged;
  double seconds_to_log = 0;
  const auto write_log = [&](bool is_last) {
    if (flags.log.empty() || rank() > 0 || member > 1) return;
    if (!is_last && (os::is_stream(flags.log) ||
                     (done.size() > 100 && since_logged.seconds() < 20 * seconds_to_log)))
      return;
    try {
      since_logged = {};
      write_output(flags.log, OutputKind::training_log, log_csv(done, model.objective()));
      seconds_to_log = since_logged.seconds();
    } catch (const Error& error) {
      print_warning(error.what());  // looking at it in Excel must not end the run
    }
  };
  TrainOptions options = flags.setup.training;
  options.on_start = [&](const TrainStart& start) {
    catch_interrupts();
    print_start(flags, data, model, start);
    epochs = start.epochs;
    member = start.member;
    done = start.epochs_done;
    write_log(false);
    if (!flags.common.quiet) bar.emplace(start);
  };
  options.on_step = [&](const TrainProgress& progress) {
    if (bar) bar->show(progress);
  };
  options.on_epoch = [&](const EpochResult& epoch) {
    done.push_back(epoch);
    write_log(epoch.epoch == epochs && options.members > 1);
    // A table may have a thousand short epochs.
    const int every = data.table().inputs.empty() ? 1 : (epochs + 9) / 10;
    if (epoch.epoch % every == 0 || epoch.epoch == epochs)
      print_note(flags.common, epoch_line(epoch, epochs, data));
    if (const double left = epoch.seconds * (epochs - 1);
        epoch.epoch == 1 && left > 60 && !options.head_first)
      print_note(flags.common,
                 fmt::format("plan    the other epochs will take about {:.0f} minutes",
                             std::ceil(left / 60)));
  };
  options.on_progress = [&](const LoadProgress& progress) {
    if (progress.done == 0)
      print_note(flags.common,
                 fmt::format("frozen  computing the features of {} images, once for all epochs",
                             with_commas(progress.total)));
    if (!flags.common.quiet) show_loading(progress);
  };
  options.should_stop = stop_requested;
  try {
    TrainResult result = train(model, data, options);
    write_log(true);
    return result;
  } catch (const Diverged& error) {
    write_log(true);
    if (rank() > 0) throw;
    // Weights on their way to diverging are seldom better than an earlier model.
    std::error_code ignored;
    const std::string path =
        flags.output + (std::filesystem::is_regular_file(flags.output, ignored) ? ".diverged" : "");
    if (!done.empty()) model.save_keeping_earlier(path, print_warning);
    if (!options.checkpoint.empty())
      std::filesystem::remove(options.checkpoint, ignored);  // it would only diverge again
    if (done.empty()) throw;
    throw Error(fmt::format("{}. The last good model, after {} epochs, is saved in {}",
                            error.what(), done.size(), path));
  }
}

void warn_if_reading_took_longer(double reading_seconds, double training_seconds) {
  if (reading_seconds > std::max(training_seconds, 2.0))
    print_warning(
        fmt::format("loading, not compute, bounds this run: {:.0f} s against {:.0f} s; smaller "
                    "files would load faster",
                    reading_seconds, training_seconds));
}

void run(TrainFlags flags) {
  const Stopwatch watch;
  auto [data, model, training] = set_up(flags.data.source, flags.setup);
  flags.setup.training = std::move(training);
  const double reading_seconds = watch.seconds();
  claim(flags, data.files());

  const TrainResult result = train_with_progress(flags, data, model);
  if (rank() > 0) return;
  if (result.interrupted) {
    note_stopped();
  } else if (!result.epochs.empty() && !flags.setup.pretrained && data.table().inputs.empty() &&
             !flags.setup.training.head_first) {
    warn_if_reading_took_longer(reading_seconds, watch.seconds() - reading_seconds);
  }
  print_end(flags, data, model, result);
}

void declare_model_flags(Command& command, TrainFlags& flags) {
  ModelOptions& options = flags.setup.creating;
  command.text(
      {"--model", "MODEL",
       fmt::format("Layers, a file of them, or one of {} (default: one that suits the data)",
                   fmt::join(Model::built_ins(), ", "))},
      flags.setup.model);
  command.option({"--weights", "FILE", "Start from these weights, Convlet's or PyTorch's"},
                 [&options](const std::string& path) {
                   if (path.empty()) throw UsageError("the value is empty");
                   options.weights = path;
                 });
  command.toggle("--pretrained", flags.setup.pretrained,
                 "Start from ImageNet weights, which are fetched once (default: resnet18's)");
  command.toggle("--offline", flags.setup.offline,
                 "Download nothing, and train on photos from scratch");
  command.text(head_flag, options.head);
  command.list(freeze_flag, flags.setup.freeze);
  command.toggle("--normalize", options.normalize,
                 "Standardize each channel, as measured on the training images");
  const auto numbers = [](std::vector<double>& to) {
    return [&to](const std::string& list) {
      for (const std::string& item : split_list(list))
        to.push_back(parse_number<double>(item).value_or(-1));
      if (to.empty() || std::ranges::min(to) < 0)
        throw UsageError("give one number, or one for each channel, as in 0.485,0.456,0.406");
    };
  };
  command.option({"--mean", "X[,X,X]", "Or subtract this from pixels of 0 to 1"},
                 numbers(options.mean));
  command.option({"--std", "X[,X,X]", "And divide them by this"},
                 numbers(options.standard_deviation));
}

void declare_recipe_flags(Command& command, TrainFlags& flags) {
  TrainOptions& options = flags.setup.training;
  command.integer(
      {"--epochs", "N",
       "Rounds through the data (default: 10, up to 30 if it is small, more for a table)"},
      options.epochs, 0);
  command.integer(
      {"--batch-size", "N",
       fmt::format("Images in a step (default: {}, or 32 for photos)", options.batch_size)},
      flags.setup.batch_size, 1);
  command.choice("--optimizer", options.optimizer, optimizers, "(default: adamw)");
  command.number({"--lr", "X", "Peak learning rate (default: to suit the optimizer and schedule)"},
                 [&options](double rate) { options.learning_rate = rate; });
  command.number(
      {"--momentum", "X", "For sgd (default: 0)"},
      [&options](double momentum) { options.momentum = momentum; }, 1);
  command.number({"--weight-decay", "X", "(default: 0.01 for adamw, else 0)"},
                 [&options](double decay) { options.weight_decay = decay; });
  command.choice("--schedule", options.schedule, schedules,
                 "How the learning rate moves (default: one-cycle)");
  command.number(
      {"--validation-split", "F", "Share of the training images to hold out (default: 0.1)"},
      [&options](double share) { options.validation_split = share; }, 1);
  command.toggle("--no-shuffle", flags.no_shuffle, "Keep the images in their order");
  command.choice("--class-weights", options.class_weights,
                 std::vector<std::pair<std::string, ClassWeights>>{
                     {"none", ClassWeights::none}, {"balanced", ClassWeights::balanced}},
                 "Make rare classes count as much as common ones");
  command.number(
      {"--label-smoothing", "F", "Share of each label to spread over all classes"},
      [&flags](double share) { flags.setup.label_smoothing = share; }, 1);
  command.integer({"--early-stopping", "N",
                   "Stop after N epochs with no lower validation loss, and keep the best"},
                  options.early_stopping, 0);
  command.toggle("--keep-last", options.keep_last,
                 "Save the last epoch, even if the starting weights did better");
  command.integer({"--folds", "K", "Cross-validate on K folds, and then train on every image"},
                  options.folds, 2, 1000);
  command.integer({"--members", "N", "Train a deep ensemble of N, which is then used as one model"},
                  options.members, 1, 100);
}

}  // namespace

void declare_train(Command program) {
  const auto flags = std::make_shared<TrainFlags>();
  Command command = program.subcommand("train", "Train a model and save it",
                                       "convlet train digits --model lenet -o digits.safetensors");
  command.text({"-o,--output", "FILE", "Where to save the model (default: model.safetensors)"},
               flags->output);
  declare_model_flags(command, *flags);
  declare_recipe_flags(command, *flags);
  flags->data.declare(command);
  command.toggle("--resume", flags->setup.training.resume,
                 "Go on from the checkpoint beside the output");
  command.toggle("--no-checkpoint", flags->no_checkpoint, "Write no checkpoint");
  command.text({"--log", "FILE.csv", "Write a row for each epoch"}, flags->log);
  command.common(flags->common);
  command.overwriting(flags->common);
  command.on_run_in_every_rank([flags, command] {
    flags->given = command.given_flags();
    run(completed(*flags));
  });
}

}  // namespace convlet::cli
