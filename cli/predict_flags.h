#pragma once

#include <optional>
#include <string>

#include "cli/command.h"

namespace convlet::cli {

/// What `predict` and `evaluate` share.
struct PredictFlags {
  CommonFlags common;
  std::string file;
  std::optional<ImageShape> shape;
  PredictOptions given;

  void declare(Command& command) {
    command.positional("FILE", file, "A trained model");
    command.integer({"--mc-samples", "T", "Average T passes with dropout on (MC dropout)"},
                    given.mc_samples, 0);
    command.choice("--split", given.split, splits, "Of a data set (default: test, if it has one)");
    command.integer({"--batch-size", "N", "Images at a time; the results do not depend on it"},
                    given.batch_size, 1);
    command.shape("The shape that the model must take", shape);
    command.common(common);
  }

  Model load_model() const {
    Model model = Model::load(file);
    check_input_shape(shape, model.shape(), file);
    return model;
  }

  PredictOptions options() const {
    PredictOptions options = given;
    options.seed = common.seed;
    options.device = common.device;
    return options;
  }
};

}  // namespace convlet::cli
