// A task is a kind of prediction problem. Each has a folder here, and registry.cpp lists them.
// Code outside those folders reaches a task only through the struct Task.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "app/samples/selection.h"
#include "app/tasks/assessor.h"
#include "convlet/train_plan.h"
#include "model/objective.h"

namespace convlet {

struct LossOptions {
  bool balance_classes = false;
  double label_smoothing = 0;
};

/// One sample's loss and score, as the task's Loss computes them.
struct SampleScore {
  double loss = 0;
  double score = 0;  // its mean over the samples is the accuracy, or R²
  /// With the run's class weights and label smoothing, the loss is Σ training_loss / Σ weight.
  double training_loss = 0;
  double weight = 1;
};

/// One data set's targets, in the form that the loss needs.
class Targets {
 public:
  virtual ~Targets() = default;

  virtual BatchTargets of(const Selection& samples, int first, int count) const = 0;
  virtual SampleScore score(std::span<const float> prediction, const Selection& samples,
                            int position) const = 0;
  /// The mean score of the best constant prediction.
  virtual double chance(const Selection& samples) const = 0;
};

/// For a task that trains on crops. A crop has the model's shape, and is a sample like any other.
class Cropper {
 public:
  virtual ~Cropper() = default;

  /// Each image as often as one epoch crops it.
  virtual Selection epoch_of(const Selection& training) const = 0;
  /// Random, augmented crops for some places of an epoch's order. They depend only on the plan, the
  /// epoch and the place. `cores` may be null.
  virtual LabelledImages for_training(const Selection& order, int epoch, int first, int count,
                                      Cores* cores) const = 0;
  /// A few plain crops, which are always the same.
  virtual LabelledImages for_validation(const Selection& validation) const = 0;
};

/// What training chooses for a task when the user does not.
struct TaskDefaults {
  const char* image_model = "";  // for a model that is made with no recipe
  int min_image_side = 8;        // smaller images get an MLP
  bool shifts_photos = true;     // whether fine-tuning augments by shifting
  /// The last layers of a network that trains from scratch.
  const char* scratch_head = "";
  std::array<double, 3> head_penalties{100, 20, 4};  // the L2 penalties to try for a linear head
  /// If set, it replaces the usual network that trains from scratch.
  std::string (*scratch_network)(const Dataset::Impl& data) = nullptr;
};

struct ModelState;
class TaskInference;    // in inference.h
class TaskCalibration;  // these two are in fitting.h
class TaskTraining;
class TaskReport;  // these two are in output.h
class TaskFiles;
struct TaskResults;  // in results.h

/// TaskFiles with all its defaults. In app/onnx/onnx.cpp.
extern const TaskFiles& probability_files;

/// A constructor as a function, for the factories in Task.
template <class Derived, class Base, class... Arguments>
std::unique_ptr<Base> construct(Arguments... arguments) {
  return std::make_unique<Derived>(arguments...);
}

/// Everything that differs between tasks. The parts are stateless, and shared by all models.
struct Task {
  ObjectiveKind kind;
  TargetFormat format;
  int outputs_per_target = 1;
  TaskDefaults defaults;
  std::unique_ptr<Objective> (*make_objective)(int targets);
  /// `training` are the samples that the loss will see. Fails if the data's targets do not suit.
  std::unique_ptr<Targets> (*make_targets)(const ModelState& model, const Dataset::Impl& data,
                                           const Selection& training, const LossOptions& options);
  /// Null if the task trains on the samples as they are.
  std::unique_ptr<Cropper> (*make_cropper)(const ModelState& model, const Selection& training,
                                           const TrainPlan& plan) = nullptr;

  std::unique_ptr<Assessor> (*make_assessor)(const Answers& answers, const AssessOptions& options);

  const TaskInference& inference;
  const TaskCalibration& calibration;
  const TaskTraining& training;
  const TaskReport& report;
  const TaskFiles& files;
  const TaskResults& results;

  /// The metrics, without a confusion matrix.
  Assessment assess(std::span<const Prediction> predictions, const Answers& answers,
                    const AssessOptions& options = {}) const {
    const std::unique_ptr<Assessor> assessor = make_assessor(answers, options);
    for (Prediction prediction : predictions) assessor->add(std::move(prediction));
    return assessor->finish();
  }
};

}  // namespace convlet
