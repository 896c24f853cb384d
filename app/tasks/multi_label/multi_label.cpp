#include "app/tasks/multi_label/multi_label.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "app/tasks/multi_label/metrics.h"
#include "app/tasks/target_columns.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

class LabelTargets final : public Targets {
 public:
  LabelTargets(TargetColumns columns, double smoothing)
      : columns_(std::move(columns)), smoothing_(smoothing) {}

  BatchTargets of(const Selection& samples, int first, int count) const override {
    BatchTargets batch{columns_.rows(samples, first, count)};
    for (float& mark : batch.rows) mark = static_cast<float>(std::lerp(mark, 0.5, smoothing_));
    return batch;
  }

  SampleScore score(std::span<const float> probabilities, const Selection& samples,
                    int position) const override {
    const std::vector<float> marks = columns_.rows(samples, position, 1);
    SampleScore mean;
    for (std::size_t c = 0; c < marks.size(); ++c) {
      mean.loss += log_loss(probabilities[c], marks[c]) / marks.size();
      mean.training_loss += std::lerp(log_loss(probabilities[c], marks[c]),
                                      log_loss(probabilities[c], 1 - marks[c]), smoothing_ / 2) /
                            marks.size();
      mean.score += (probabilities[c] > 0.5F) == (marks[c] > 0.5F) ? 1.0 / marks.size() : 0;
    }
    return mean;
  }

  double chance(const Selection& samples) const override {
    const std::vector<float> marks = columns_.rows(samples);
    std::vector<double> shares(marks.size() / samples.size());
    for (std::size_t i = 0; i < marks.size(); ++i)
      shares[i % shares.size()] += double{marks[i]} / samples.size();
    double right = 0;
    for (const double share : shares) right += std::max(share, 1 - share) / shares.size();
    return std::min(right, 1.0);
  }

 private:
  TargetColumns columns_;
  double smoothing_;
};

class LabelObjective final : public TaskObjective {
 public:
  explicit LabelObjective(std::vector<std::string> labels) : labels_(std::move(labels)) {}

  int outputs() const override { return static_cast<int>(labels_.size()); }
  const char* outputs_are() const override { return "labels"; }
  const Loss& loss() const override { return binary_cross_entropy; }
  Value link(Graph& graph, const Value& logits) const override {
    return graph.emit(op::Activate{Activation::sigmoid}, {logits});
  }

  std::unique_ptr<Targets> targets(const Dataset::Impl& data, const Selection& /*training*/,
                                   const LossOptions& options) const override {
    if (options.balance_classes)
      fail(
          ErrorKind::option,
          "{} is for one class a sample; leave it out, and calibrate the model, which gives a rare "
          "label a lower threshold",
          option("class_weights"));
    return std::make_unique<LabelTargets>(TargetColumns(ObjectiveKind::multi_label, labels_, data),
                                          options.label_smoothing);
  }

  Answers answers(const Dataset::Impl& data, const Selection& samples) const override {
    return {.values = TargetColumns(ObjectiveKind::multi_label, labels_, data).rows(samples)};
  }

 private:
  std::vector<std::string> labels_;
};

}  // namespace

const Task& multi_label_task() {
  static const Task task{
      .kind = ObjectiveKind::multi_label,
      .format = {.is_class_index = false, .names_are_classes = true},
      .defaults = {.image_model = "multi-label-cnn"},
      .make_objective = [](const TargetNames& names) -> std::shared_ptr<const TaskObjective> {
        return std::make_shared<LabelObjective>(names.names);
      },
      .make_assessor = [](const Answers& answers) -> std::unique_ptr<Assessor> {
        return std::make_unique<RowAssessor<assess_multi_label>>(answers.values);
      },
      .inference = multi_label_inference,
      .selection = multi_label_selection,
      .calibration = multi_label_calibration,
      .training = multi_label_training,
      .report = multi_label_report,
      .onnx = multi_label_export,
      .metadata = multi_label_metadata,
      .results = multi_label_results()};
  return task;
}

double log_loss(float probability, float truth) {
  const double p = std::clamp(probability, FLT_EPSILON, 1 - FLT_EPSILON);
  return -std::log(truth > 0.5F ? p : 1 - p);
}

}  // namespace convlet
