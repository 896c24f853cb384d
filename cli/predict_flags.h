// What `predict`, `evaluate` and `calibrate` share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/data_flags.h"
#include "cli/output.h"

namespace convlet::cli {

inline const std::vector<std::pair<std::string, Measure>> measures{
    {"confidence", Measure::confidence},
    {"entropy", Measure::entropy},
    {"mutual_information", Measure::mutual_information},
    {"variation_ratio", Measure::variation_ratio},
    {"std", Measure::standard_deviation},
    {"distance", Measure::distance},
    {"epistemic_std", Measure::epistemic_std}};

struct PredictFlags {
  CommonFlags common;
  std::string file;
  std::optional<ImageShape> shape;
  PredictOptions given;
  std::vector<std::string> ensemble;
  std::string samples_file;

  void declare(Command& command);
  /// The flags that make no sense for `calibrate`.
  void declare_extras(Command& command);

  /// Fails, before any work, if the outputs or the samples would overwrite something that is
  /// needed.
  void claim(std::vector<Output> outputs, std::vector<std::string> inputs) const;
  /// The model, and then its ensemble.
  std::vector<Model> load_models() const;
  PredictOptions options(const std::vector<Model>& models) const;
  /// With its images prepared as the model's training images were. Fails if it has `output` among
  /// its files.
  Dataset open(const std::string& source, const Model& model, Split default_split,
               const Output& output) const;
  /// If --save-samples asks for it.
  void save(const Tensor& samples) const;
};

Json sampling_json(const Sampling& sampling);

}  // namespace convlet::cli
