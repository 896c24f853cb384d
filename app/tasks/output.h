// The parts of a task that write it out: as text and plots, to ONNX, and to the model file.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/tasks/task.h"
#include "convlet/calibrate.h"
#include "convlet/model_options.h"

namespace convlet {

struct Findings;
struct ModelState;
class OnnxWriter;
class Sampler;

/// `names` are those of the model's classes, labels or targets.
class TaskReport {
 public:
  virtual ~TaskReport() = default;

  virtual std::string answer_text(const std::vector<std::string>& names, const Answers& answers,
                                  std::size_t sample) const = 0;
  virtual std::string prediction_text(const std::vector<std::string>& names,
                                      const Prediction& prediction) const = 0;
  /// A warning about the metrics of `count` samples, or an empty string.
  virtual std::string warning(const std::vector<std::string>& /*names*/,
                              const Assessment& /*metrics*/, std::size_t /*count*/,
                              const std::string& /*samples_are*/) const {
    return {};
  }

  /// The report's plots, tables and galleries, as HTML. The sampler is for any further images.
  virtual std::string figures(const Findings& findings, Sampler& sampler) const = 0;
  virtual std::string calibration_text(const Calibration& /*calibration*/) const {
    return "calibrated";
  }
  /// What 1 − SampleScore::score is called in the training curves.
  virtual const char* error_name() const { return "error"; }
};

class TaskExport {
 public:
  /// Adds a line to the instructions for the file's user.
  using Instruct = std::function<void(std::string_view title, const std::string& text)>;

  virtual ~TaskExport() = default;

  /// Ends the graph. `outputs` names the last layer's result in each member.
  virtual void write_outputs(OnnxWriter& onnx, const ModelState& model,
                             const std::vector<std::string>& outputs, double temperature) const = 0;
  virtual const char* output_names() const { return "probabilities"; }
  /// Continues "average 50 runs", if a plain mean is not enough.
  virtual const char* averaging_note() const { return ""; }
  /// Says how to get from the outputs to sets, labels or intervals, and puts the same in `rules`.
  virtual void describe(const ModelState& model, const std::optional<Calibration>& calibration,
                        const ExportOptions& options, const Instruct& instruct,
                        nlohmann::json& rules) const = 0;
};

/// The readers return false, or throw nlohmann::json::exception, if an entry is damaged.
class TaskMetadata {
 public:
  virtual ~TaskMetadata() = default;

  /// The task's own fields in the entry "objective".
  virtual void write_objective(const ModelState& /*model*/, nlohmann::json& /*stored*/) const {}
  virtual bool read_objective(const nlohmann::json& /*stored*/, ModelState& /*model*/) const {
    return true;
  }
  /// The key of the entry that holds each member's Fitted::task_state. Empty if there is none.
  virtual std::string fits_key() const { return {}; }
  virtual void write_fits(const ModelState& /*model*/, nlohmann::json& /*stored*/) const {}
  /// `member` counts from 0.
  virtual bool read_fits(const nlohmann::json& /*stored*/, std::size_t /*member*/,
                         ModelState& /*model*/) const {
    return true;
  }
  /// Whether the lists of a stored calibration have the right lengths for this many targets.
  virtual bool suits(const Calibration& calibration, std::size_t targets) const = 0;
};

}  // namespace convlet
