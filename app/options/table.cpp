#include "app/options/table.h"

#include <algorithm>

#include "runtime/cuda/survey.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): `member` is a name
#define CONVLET_ROW(member, ...) Option(options.member, {.field = #member, __VA_ARGS__})

namespace convlet {
namespace {

std::string size_in_bytes(const std::string& size) { return std::to_string(parse_size(size)); }

/// 0 would mean "off", and so keep every sample.
std::string checked_selection(const std::string& count) {
  if (parse_number<int>(count) == 0)
    fail(ErrorKind::option, "0 is out of range; it must be at least 1");
  return count;
}

std::string checked_device(const std::string& name) {
  cuda::named_card(name);
  return name;
}

Options hyperparameters_of(auto& options) {
  Options rows;
#define CONVLET_ADD_ROW(type, member, initial, ...) \
  rows.push_back(CONVLET_ROW(member, __VA_ARGS__)), rows.back().group = "Training"
  CONVLET_HYPERPARAMETERS(CONVLET_ADD_ROW, CONVLET_ADD_ROW);
#undef CONVLET_ADD_ROW
  return rows;
}

/// These apply to training data, and also to the inputs of a trained model.
Options input_options_of(auto& options) {
  return {"Data",
          {CONVLET_ROW(target, .value = "COLUMN,...",
                       .help = "A table's columns to predict: classes, labels or numbers"),
           CONVLET_ROW(label_column, .value = "NAME",
                       .help = "A table's column of classes, by name or by number from 1"),
           CONVLET_ROW(image_column, .value = "NAME",
                       .help = "A table's column of image files, or of pixels"),
           CONVLET_ROW(group, .value = "COLUMN|none",
                       .help = "Keep samples with the same value on the same side of every split",
                       .by_default = "a column such as patient_id"),
           CONVLET_ROW(group_pattern, .value = "REGEX",
                       .help = "Group the samples by the first capture in each file's name"),
           CONVLET_ROW(invert, .help = "Swap dark and light, as for a digit on paper"),
           CONVLET_ROW(skip_bad_files, .help = "Leave out images that cannot be read")}};
}

Options creation_options_of(ModelOptions& options) {
  return {"Model",
          {CONVLET_ROW(weights, .value = "FILE",
                       .help = "Start from these weights, Convlet's or PyTorch's"),
           CONVLET_ROW(head, .value = "LAYERS",
                       .help = "Replace the layers after the model's backbone with these"),
           CONVLET_ROW(normalize, .help = "Standardize each channel by the training images' mean "
                                          "and standard deviation"),
           CONVLET_ROW(mean, .value = "X[,X,X]",
                       .help = "Subtract this mean from the pixels, which run from 0 to 1"),
           CONVLET_ROW(standard_deviation, .name = "std", .value = "X[,X,X]",
                       .help = "Then divide them by this standard deviation")}};
}

/// Where the model and its starting weights come from.
Options model_options_of(SetupOptions& options) {
  const std::string built_ins = fmt::format("{}", fmt::join(Model::built_ins(), ", "));
  return Options(
             "Model",
             {CONVLET_ROW(model, .value = "MODEL",
                          .help = "Layers, a file of them, or one of " + built_ins,
                          .by_default = "one that suits the data"),
              CONVLET_ROW(pretrained, .help = "Start from ImageNet weights, which are "
                                              "downloaded once: resnet18's if no model is named"),
              CONVLET_ROW(offline, .help = "Download nothing, and train on photos from scratch"),
              CONVLET_ROW(freeze, .value = "LAYERS",
                          .help = "Do not train these: backbone, batchnorm, or names such as "
                                  "conv1,layer1")}) +
         creation_options_of(options.creating);
}

}  // namespace

Options options_of(DeviceOptions& options) {
  return {
      "Device and memory",
      {Option(options.name, {.field = "device",
                             .value = "auto|cpu|cuda[:N]",
                             .help = "Where to run; or reference, for the unoptimized loops",
                             .prepare = checked_device}),
       CONVLET_ROW(threads, .help = "CPU threads", .by_default = "the cores this process may use",
                   .most = 1024),
       CONVLET_ROW(memory_limit, .value = "SIZE",
                   .help = "Peak memory of the process on the CPU, or on the GPU, as in 512MiB",
                   .prepare = size_in_bytes),
       CONVLET_ROW(workspace_limit, .value = "SIZE",
                   .help = "Scratch memory for any one kernel, down to 0",
                   .prepare = size_in_bytes),
       CONVLET_ROW(split_batchnorm,
                   .help = "Accept batch norm on parts of a batch: micro-batches, or MPI ranks"),
       CONVLET_ROW(tune,
                   .help = "Choose kernels by timing them, as a GPU does anyway for a long job"),
       CONVLET_ROW(precision, .help = "Round the inputs of matrix products, where that is faster"),
       CONVLET_ROW(fuse, .help = "Run every op by itself, to see what fusion gains")}};
}

Options options_of(DatasetOptions& options) {
  return Options(
             "Data",
             {CONVLET_ROW(class_names, .value = "A,B,...",
                          .help = "The classes in order, or names for numbered ones"),
              CONVLET_ROW(objective, .help = "What to predict",
                          .by_default = "detected from the labels"),
              CONVLET_ROW(ignore_value, .value = "N",
                          .help = "Pixels with this value in a mask count for nothing",
                          .by_default = "255 beside class numbers", .least = -65535),
              CONVLET_ROW(shape, .name = "input_shape", .value = "CxHxW",
                          .help = "Convert the images to this shape",
                          .by_default = "their own, or 64x64 if they are large or mixed"),
              CONVLET_ROW(resize, .help = "How to fit images with another aspect ratio",
                          .by_default = "stretch"),
              CONVLET_ROW(resample, .help = "The filter for resizing", .by_default = "bilinear")}) +
         input_options_of(options);
}

Options options_of(TrainOptions& options) { return hyperparameters_of(options); }
Options options_of(TrainPlan& plan) { return hyperparameters_of(plan); }

Options options_of(SetupOptions& options) {
  const Option resume(
      options.training.checkpoint.resume,
      {.field = "resume", .help = "Continue from the checkpoint beside the output"});
  return model_options_of(options) + options_of(options.training) + Options("Training", {resume}) +
         options_of(options.reading);
}

Options options_of(PredictOptions& options) {
  return Options(
             "Prediction",
             {CONVLET_ROW(mc_samples, .value = "T", .help = "Average T passes of MC dropout",
                          .by_default = "as calibrated, 50 if the model needs them, or else 0"),
              CONVLET_ROW(split, .help = "Which split of a data set to use",
                          .by_default = "test, or validation for calibrate, if there is one"),
              CONVLET_ROW(batch_size, .help = "Samples to predict at a time", .least = 1),
              CONVLET_ROW(seed, .help = "Seed for the dropout masks"),
              CONVLET_ROW(use_calibration, .name = "calibration",
                          .help = "Ignore the model's calibration"),
              CONVLET_ROW(centre_drawings, .name = "centring",
                          .help = "Do not centre drawings, even for a model of centred glyphs",
                          .other_flag = "--no-centering"),
              CONVLET_ROW(unknown, .help = "Say which images are unlike all the training images"),
              CONVLET_ROW(select, .help = "Keep only the N samples to label next, the best first",
                          .by_default = "off", .prepare = checked_selection),
              CONVLET_ROW(
                  strategy,
                  .help =
                      "How to choose the samples for --select; batchbald skips near-duplicates"),
              CONVLET_ROW(
                  save_masks, .value = "DIR",
                  .help = "Save each mask as NAME.png, and with passes NAME.uncertainty.png"),
              CONVLET_ROW(uncertainty_map, .help = "What NAME.uncertainty.png shows")}) +
         input_options_of(options);
}

Options options_of(CalibrateOptions& options) {
  return {"Calibration",
          {CONVLET_ROW(coverage, .value = "F",
                       .help = "Fraction of sets or intervals that should contain the truth",
                       .below = 1),
           CONVLET_ROW(per_class, .help = "Make the coverage hold within each class"),
           CONVLET_ROW(positive, .value = "CLASS",
                       .help = "Of two classes, the one to detect with a threshold"),
           CONVLET_ROW(sensitivity, .value = "F",
                       .help = "Set the threshold to find this fraction of the positive class",
                       .below = 1),
           CONVLET_ROW(specificity, .value = "F",
                       .help = "Or set it to clear this fraction of the other class", .below = 1),
           CONVLET_ROW(
               max_error, .value = "E",
               .help = "Abstain so that the error rate, or the MAE, of the answers is at most E")}};
}

Options options_of(EvaluateOptions& options) {
  return {
      "Evaluation",
      {CONVLET_ROW(by, .value = "COLUMN",
                   .help = "Also give the metrics for each value of a column, such as the site"),
       CONVLET_ROW(shift, .help = "Also evaluate under blur, noise, brightness and rotation")}};
}

const Options& all_options() {
  static CalibrateOptions calibrating;
  static EvaluateOptions evaluating;
  static SetupOptions setup;
  static PredictOptions predicting;
  static const Options all = [] {
    Options of_prediction = options_of(predicting);
    std::erase_if(of_prediction, [](const Option& one) { return one.group != "Prediction"; });
    return options_of(setup) + of_prediction + options_of(calibrating) + options_of(evaluating) +
           options_of(setup.training.device);
  }();
  return all;
}

const OptionRow& row_named(std::string_view name) {
  const auto found = std::ranges::find(all_options(), name, &Option::name);
  if (found == all_options().end()) fail(ErrorKind::internal, "there is no option '{}'", name);
  return *found;
}

std::string name_of_option(std::string_view field) {
  const auto found = std::ranges::find(all_options(), field, &Option::field);
  return found == all_options().end() ? std::string(field) : found->name;
}

}  // namespace convlet

#undef CONVLET_ROW
