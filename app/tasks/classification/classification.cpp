#include "app/tasks/classification/classification.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "app/tasks/classification/metrics.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

class ClassTargets final : public Targets {
 public:
  ClassTargets(std::vector<int> class_of, int classes, const Selection& training,
               const LossOptions& options)
      : class_of_(std::move(class_of)), weights_(classes, 1), smoothing_(options.label_smoothing) {
    if (!options.balance_classes) return;
    weights_ = counts_in(training);
    for (double& weight : weights_) weight = weight > 0 ? 1 / weight : 0;
  }

  BatchTargets of(const Selection& samples, int first, int count) const override {
    std::vector<std::int32_t> labels(count);
    for (int i = 0; i < count; ++i) labels[i] = class_of_[samples.label(first + i)];
    return class_targets(labels, weights_, smoothing_);
  }

  SampleScore score(std::span<const float> probabilities, const Selection& samples,
                    int position) const override {
    const int label = class_of_[samples.label(position)];
    const bool right = std::ranges::max_element(probabilities) - probabilities.begin() == label;
    const double loss = -log_probability(probabilities[label]);
    double training_loss = (1 - smoothing_) * weights_[label] * loss;
    for (std::size_t c = 0; c < weights_.size() && smoothing_ > 0; ++c)
      training_loss -=
          smoothing_ / weights_.size() * weights_[c] * log_probability(probabilities[c]);
    return {loss, right ? 1.0 : 0.0, training_loss, weights_[label]};
  }

  double chance(const Selection& samples) const override {
    const std::vector<double> counts = counts_in(samples);
    return std::ranges::max(counts) / samples.size();
  }

 private:
  std::vector<double> counts_in(const Selection& samples) const {
    std::vector<double> counts(weights_.size());
    for (int i = 0; i < samples.size(); ++i) ++counts[class_of_[samples.label(i)]];
    return counts;
  }

  std::vector<int> class_of_;
  std::vector<double> weights_;
  double smoothing_;
};

class ClassObjective final : public TaskObjective {
 public:
  explicit ClassObjective(TargetNames classes) : classes_(std::move(classes)) {}

  int outputs() const override { return static_cast<int>(classes_.names.size()); }
  bool ends_with_softmax() const override { return true; }
  const Loss& loss() const override { return cross_entropy; }
  Value link(Graph& graph, const Value& logits) const override {
    return graph.emit(op::Softmax{}, {logits});
  }

  std::unique_ptr<Targets> targets(const Dataset::Impl& data, const Selection& training,
                                   const LossOptions& options) const override {
    return std::make_unique<ClassTargets>(class_indices(classes_, data), outputs(), training,
                                          options);
  }

  Answers answers(const Dataset::Impl& data, const Selection& samples) const override {
    const std::vector<int> class_of = class_indices(classes_, data);
    std::vector<int> labels(samples.size());
    for (int i = 0; i < samples.size(); ++i) labels[i] = class_of[samples.label(i)];
    return {std::move(labels)};
  }

 private:
  TargetNames classes_;
};

}  // namespace

const Task& classification_task() {
  static const Task task{
      .kind = ObjectiveKind::classification,
      .format = {.is_class_index = true, .names_are_classes = true},
      .defaults = {.image_model = "small-cnn", .min_image_side = 10, .distorts_photos = true},
      .make_objective = [](const TargetNames& names) -> std::shared_ptr<const TaskObjective> {
        return std::make_shared<ClassObjective>(names);
      },
      .make_assessor = [](const Answers& answers) -> std::unique_ptr<Assessor> {
        return std::make_unique<ClassAssessor>(answers.labels);
      },
      .inference = classification_inference,
      .selection = classification_selection,
      .calibration = classification_calibration,
      .training = classification_training,
      .report = classification_report,
      .onnx = classification_export,
      .metadata = classification_metadata,
      .results = classification_results()};
  return task;
}

std::vector<int> class_indices(const TargetNames& classes, const Dataset::Impl& data) {
  if (data.target_width() > 0)
    fail("{} has numbers for targets, and the model predicts classes; give it labels", data.name);
  if (data.targets.names.empty()) fail("{} has no labels, so it can only be predicted", data.name);
  return classes.match(data.targets.names, data.name, "the model");
}

double log_probability(float probability) {
  return std::log(double{std::max(probability, std::numeric_limits<float>::min())});
}

}  // namespace convlet
