// What `predict`, `evaluate` and `calibrate` share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/data_flags.h"
#include "cli/output.h"

namespace convlet::cli {

struct PredictFlags {
  CommonFlags common;
  std::string file;
  std::optional<ImageShape> shape;
  PredictOptions given;
  DatasetOptions given_reading;  // only its ignore_value
  std::vector<std::string> ensemble;
  std::string samples_file;

  void declare(Command& command);
  /// The flags that `calibrate` does not take.
  void declare_extras(Command& command);

  /// Fails before any work if an output, or the file of --save-samples, would overwrite an input.
  void claim(std::vector<Output> outputs, std::vector<std::string> inputs) const;
  /// The model, and then its ensemble.
  std::vector<Model> load_models() const;
  PredictOptions options(const std::vector<Model>& models) const;
  /// Opens data, and prepares it as the model's training data was. Fails if `output` is one of its
  /// files.
  Dataset open(const std::string& source, const Model& model, Split default_split,
               const Output& output, const std::string& by = {}) const;
  /// Does nothing without --save-samples.
  void save(const Tensor& samples) const;
};

}  // namespace convlet::cli
