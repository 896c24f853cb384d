// The parts of a task that write it out: as text and plots, to ONNX, and to the model file.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "app/tasks/fitting.h"
#include "convlet/calibrate.h"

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

/// The defaults suit a task that predicts probabilities, and fits nothing but a calibration.
/// The readers return false, or throw nlohmann::json::exception, if an entry is damaged.
class TaskFiles {
 public:
  virtual ~TaskFiles() = default;

  /// Writes each member's network for an input, and returns the names of their results.
  using WriteMembers = std::function<std::vector<std::string>(const std::string& input)>;
  /// Returns the name of each member's logits, by default as flat rows.
  virtual std::vector<std::string> write_logits(OnnxWriter& onnx, const ModelState& model,
                                                const std::string& input,
                                                const WriteMembers& write_members) const;
  /// Ends the ONNX graph. `outputs` names each member's logits.
  virtual void write_outputs(OnnxWriter& onnx, const ModelState& model,
                             std::vector<std::string> outputs, double temperature) const;
  virtual const char* output_names() const { return "probabilities"; }
  /// Whether the probabilities are a softmax over axis 1. Otherwise each is a sigmoid.
  virtual bool has_softmax(const ModelState& model) const;
  /// The output's axes after the batch and the classes.
  virtual std::vector<std::string> further_axes() const { return {}; }
  /// Tells the ONNX file's user any more about its outputs, also in its `metadata`.
  virtual void describe_outputs(const ModelState& /*model*/, const Instruct& /*instruct*/,
                                std::map<std::string, std::string>& /*metadata*/) const {}
  /// Continues "average 50 runs", if a plain mean is not enough.
  virtual const char* averaging_note() const { return ""; }

  /// The task's own fields in the model file's entry "objective".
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
};

}  // namespace convlet
