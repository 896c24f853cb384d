#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <memory>
#include <sstream>

#include "cli/output.h"
#include "cli/progress_bar.h"

namespace convlet::cli {
namespace {

const std::vector<std::pair<std::string, Schedule>> schedules{{"constant", Schedule::constant},
                                                              {"cosine", Schedule::cosine},
                                                              {"one-cycle", Schedule::one_cycle}};

struct TrainFlags {
  CommonFlags common;
  std::string data;
  std::string model;
  std::string weights;
  std::string output = "model.safetensors";
  std::optional<ImageShape> shape;
  DatasetOptions dataset;
  TrainOptions options;
  bool no_shuffle = false;
};

std::vector<std::string> split_names(const std::string& list) {
  std::vector<std::string> names;
  std::istringstream stream(list);
  for (std::string name; std::getline(stream >> std::ws, name, ',');)
    names.push_back(name.substr(0, name.find_last_not_of(" \t\r\n") + 1));
  if (names.size() < 2) throw UsageError("give at least two names, with commas between them");
  return names;
}

void print_start(const TrainFlags& flags, const Dataset& data, const Model& model,
                 const TrainStart& start) {
  const TrainOptions& options = flags.options;
  const auto note = [&](const std::string& line) { print_note(flags.common, line); };
  note("device  " + describe(start.device));
  note(fmt::format("data    {}: {} training, {} validation and {} test images of {}, {} classes",
                   flags.data, with_commas(start.training_images),
                   with_commas(start.validation_images), with_commas(data.size(Split::test)),
                   data.shape().to_string(), data.classes().size()));
  note(fmt::format("model   {} parameters", with_commas(model.parameter_count())));
  if (start.epochs > 0)
    note(fmt::format("recipe  {}, {} schedule, learning rate {:g}, batches of {}",
                     word_for(options.optimizer, optimizers), word_for(options.schedule, schedules),
                     start.learning_rate, options.batch_size));
}

std::string epoch_line(const EpochResult& epoch, int epochs) {
  const std::string validation =
      epoch.validation ? fmt::format("  validation {:6.2f}%", 100 * epoch.validation->accuracy)
                       : "";
  return fmt::format("epoch {:>{}}/{}  loss {:.4f}  accuracy {:6.2f}%{}  {} images/s", epoch.epoch,
                     std::to_string(epochs).size(), epochs, epoch.loss, 100 * epoch.accuracy,
                     validation, with_commas(std::llround(epoch.images_per_second)));
}

Json result_json(const TrainFlags& flags, const Model& model, const TrainResult& result) {
  Json json = device_json(result.device);
  json["model"] = model.text();
  json["output"] = flags.output;
  json["classes"] = model.classes();
  json["parameters"] = model.parameter_count();
  json["epochs"] = Json::array();
  for (const EpochResult& epoch : result.epochs) {
    json["epochs"].push_back({{"epoch", epoch.epoch},
                              {"loss", epoch.loss},
                              {"accuracy", epoch.accuracy},
                              {"seconds", epoch.seconds},
                              {"images_per_second", epoch.images_per_second}});
    if (epoch.validation) json["epochs"].back()["validation"] = to_json(*epoch.validation);
  }
  if (result.test) json["test"] = to_json(*result.test);
  if (const auto& sampled = result.mc_dropout) {
    json["mc_dropout"] = {{"split", word_for(sampled->split, splits)},
                          {"mc_samples", sampled->sampling.mc_samples}};
    json["mc_dropout"].update(to_json(sampled->metrics));
  }
  return json;
}

TrainResult train_with_progress(const TrainFlags& flags, const Dataset& data, Model& model) {
  std::optional<ProgressBar> bar;
  int epochs = 0;
  int good_epochs = 0;
  TrainOptions options = flags.options;
  options.shuffle = !flags.no_shuffle;
  options.seed = flags.common.seed;
  options.device = flags.common.device;
  options.on_start = [&](const TrainStart& start) {
    print_start(flags, data, model, start);
    epochs = start.epochs;
    if (!flags.common.quiet) bar.emplace(start.epochs, start.training_images);
  };
  options.on_step = [&](const TrainProgress& progress) {
    if (bar) bar->show(progress);
  };
  options.on_epoch = [&](const EpochResult& epoch) {
    good_epochs = epoch.epoch;
    if (bar) bar->clear();
    print_note(flags.common, epoch_line(epoch, epochs));
  };
  try {
    return train(model, data, options);
  } catch (const Error& error) {
    if (good_epochs == 0) throw;
    model.save(flags.output);
    throw Error(fmt::format("{}. The model of epoch {} is saved in {}", error.what(), good_epochs,
                            flags.output));
  }
}

void run(const TrainFlags& flags) {
  if (flags.options.momentum > 0 && flags.options.optimizer != Optimizer::sgd)
    throw UsageError("--momentum is for SGD; add --optimizer sgd, or leave it out");
  check_output(flags.output, {flags.data, flags.model});
  const Dataset data = Dataset::open(flags.data, flags.dataset);
  check_input_shape(flags.shape, data.shape(), flags.data);
  Model model = Model::create(flags.model, data, {flags.common.seed, flags.weights, print_warning});

  const TrainResult result = train_with_progress(flags, data, model);
  model.save(flags.output);
  if (flags.common.json) return print_result(to_text(result_json(flags, model, result)));
  if (result.test)
    print_result(fmt::format("test accuracy {:.2f}%, loss {:.4f}\n", 100 * result.test->accuracy,
                             result.test->nll));
  if (const auto& sampled = result.mc_dropout)
    print_result(fmt::format(
        "{} accuracy {:.2f}%, loss {:.4f} with MC dropout, which this model needs: use it with "
        "--mc-samples {}\n",
        word_for(sampled->split, splits), 100 * sampled->metrics.accuracy, sampled->metrics.nll,
        sampled->sampling.mc_samples));
  print_result(fmt::format("saved {}\n", flags.output));
}

}  // namespace

void declare_train(Command program) {
  const auto flags = std::make_shared<TrainFlags>();
  TrainOptions& options = flags->options;
  Command command = program.subcommand("train", "Train a model and save it",
                                       "convlet train digits --model lenet -o digits.safetensors");
  command.positional("DATA", flags->data, "A folder of IDX files, or the built-in 'digits'");
  command.text({"--model", "MODEL",
                fmt::format("Layers, a file of them, or one of {} (default: small-cnn)",
                            fmt::join(Model::built_ins(), ", "))},
               flags->model);
  command.text({"-o,--output", "FILE", "Where to save the model (default: model.safetensors)"},
               flags->output);
  command.integer(
      {"--epochs", "N", "Rounds through the data (default: 10, or up to 30 if it is small)"},
      options.epochs, 0);
  command.integer(
      {"--batch-size", "N", fmt::format("Images in a step (default: {})", options.batch_size)},
      options.batch_size, 1);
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
  command.toggle("--no-shuffle", flags->no_shuffle, "Keep the images in their order");
  command.text({"--weights", "FILE", "Start from these weights, Convlet's or PyTorch's"},
               flags->weights);
  command.option({"--class-names", "A,B,...", "The classes in order, or names for numbered ones"},
                 [&names = flags->dataset.class_names](const std::string& list) {
                   names = split_names(list);
                 });
  command.shape("The shape that the images must have", flags->shape);
  command.common(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
