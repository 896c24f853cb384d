// The parts of a task that fit something to held-out samples, in calibration and in training.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "app/tasks/task.h"
#include "convlet/audit.h"
#include "convlet/calibrate.h"
#include "convlet/model_options.h"

namespace convlet {

struct CalibrationData;
struct Fitted;
struct JudgedFold;
struct MeasuredFolds;
class ModelFile;
struct ModelState;
struct Outcomes;
struct Partition;

/// Adds a line to the instructions for an ONNX file's user.
using Instruct = std::function<void(std::string_view title, const std::string& text)>;

class TaskCalibration {
 public:
  virtual ~TaskCalibration() = default;

  /// Fails if a rule is asked for that this task or model cannot have. By default it has none.
  virtual void check(const ModelState& model, const CalibrateOptions& wanted) const;
  /// Fills result.calibration, the sample counts and the metrics, and leaves the predictions
  /// calibrated. If it fails, it leaves the model unchanged.
  virtual void fit(ModelState& model, const CalibrationData& data,
                   CalibrateResult& result) const = 0;
  virtual void apply(const Calibration& calibration, Prediction& prediction) const = 0;
  /// Applies what training fitted, for a model with no calibration for this number of passes.
  virtual void apply_default(const Fitted& /*fitted*/, int /*mc_samples*/,
                             Prediction& /*prediction*/) const {}
  /// The coverage that the prediction sets or intervals aim at, if there are any. `calibration` is
  /// null if none was applied.
  virtual std::optional<double> target_coverage(const Calibration* calibration) const = 0;
  /// Whether a model's uncertainty is about the same for its training samples as for new ones.
  virtual bool is_as_sure_of_training_samples() const { return false; }
  /// The metric that a calibration tunes, for messages.
  virtual const char* tuned_metric() const { return "coverage"; }
  /// Whether the lists of a stored calibration have the right lengths for this many targets.
  virtual bool suits(const Calibration& calibration, std::size_t targets) const = 0;
  /// Says how to get from an ONNX file's outputs to sets, labels or intervals, and puts the same in
  /// `rules`.
  virtual void describe(const ModelState& model, const std::optional<Calibration>& calibration,
                        const ExportOptions& options, const Instruct& instruct,
                        nlohmann::json& rules) const = 0;
};

/// The steps that a task adds to training, in the order that they run. By default each does
/// nothing.
class TaskTraining {
 public:
  virtual ~TaskTraining() = default;

  /// For a new model. `file` is a Convlet model that gave the weights. It and `data` may be null.
  virtual void on_create(ModelState& /*model*/, const ModelFile* /*file*/,
                         const Dataset::Impl* /*data*/, const ModelOptions& /*options*/) const {}
  /// For a model whose weights come from another framework.
  virtual void on_import(ModelState& /*model*/) const {}
  /// Sets those options that are unset, and for which the task has its own defaults.
  virtual void choose_options(const ModelState& /*model*/, const Partition& /*partition*/,
                              TrainOptions& /*options*/) const {}
  virtual void fit_target_scale(ModelState& /*model*/, const Dataset::Impl& /*data*/,
                                const Selection& /*training*/) const {}
  /// Converts rows of targets from the user's units to those of the loss.
  virtual std::vector<float> encode(const ModelState& /*model*/, std::vector<float> rows) const {
    return rows;
  }
  /// For the gradient check: replaces an objective whose gradient is not exactly that of its loss.
  virtual void use_exact_gradient(ModelState& /*model*/) const {}

  /// The temperature for a linear head, from its cross-validated predictions.
  virtual double head_temperature(const JudgedFold& /*all*/) const { return 1; }
  /// The temperature for validation predictions. With few of them it stays near `usual`.
  virtual double likeliest_temperature(std::span<const Prediction> /*predictions*/,
                                       const Answers& /*answers*/, double /*usual*/) const {
    return 1;
  }
  /// What to compare hyperparameters by. Lower is better.
  virtual double search_loss(const Assessment& metrics) const { return metrics.nll; }

  /// Whether to cross-validate even though the user did not ask for it.
  virtual bool needs_folds(const Partition& /*partition*/, const TrainOptions& /*options*/) const {
    return false;
  }
  /// Fits measured.fitted to the folds' predictions, and corrects those predictions.
  virtual void fit_to_folds(std::span<JudgedFold> /*folds*/, const Selection& /*samples*/,
                            MeasuredFolds& /*measured*/) const {}
  /// Applies what fit_to_folds fitted to a prediction of one of the folds' models.
  virtual void apply_fold_fit(const Fitted& /*fitted*/, Prediction& /*prediction*/) const {}

  /// Runs after each network's last epoch. `validate` predicts partition.validation. Returns a
  /// warning, or an empty string.
  virtual std::string fit_to_validation(ModelState& /*model*/, const Partition& /*partition*/,
                                        const std::function<Outcomes()>& /*validate*/) const {
    return {};
  }
  /// Whether `finish` changes the model, which then must not be saved before it.
  virtual bool has_final_fit() const { return false; }
  /// Runs once all the members are trained.
  virtual void finish(ModelState& /*model*/, const Partition& /*partition*/,
                      const TrainOptions& /*options*/) const {}

  /// `right` is Outcomes::right for `samples`. If `split` is train, it comes from the folds.
  virtual std::optional<TrainSummary> summary(const Selection& /*samples*/,
                                              std::span<const float> /*right*/, Split /*split*/,
                                              const TrainResult& /*result*/,
                                              const ModelState& /*model*/,
                                              const TrainOptions& /*options*/) const {
    return std::nullopt;
  }
  /// Clears the metrics that are biased on the validation samples, because of the fits above.
  virtual void hide_fitted_metrics(Assessment& /*metrics*/) const {}
  /// A warning about the finished run, or an empty string.
  virtual std::string warning(const ModelState& /*model*/, const Partition& /*partition*/,
                              const MeasuredFolds& /*folds*/, const TrainResult& /*result*/) const {
    return {};
  }

  /// For an audit: returns how likely the label of each of the fold's samples is to be wrong, from
  /// 0 to 1, and sets its likely value in `suspects`, which has all the samples of `data`.
  /// A task with masks is never audited.
  virtual std::vector<double> audit(const ModelState& /*model*/, const Dataset::Impl& /*data*/,
                                    const JudgedFold& /*fold*/, double /*temperature*/,
                                    std::span<Suspect> /*suspects*/) const {
    return {};
  }
};

}  // namespace convlet
