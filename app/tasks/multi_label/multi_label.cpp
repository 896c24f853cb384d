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
  LabelTargets(const ModelState& model, const Dataset::Impl& data, const Selection& /*training*/,
               const LossOptions& options)
      : columns_(model, data), smoothing_(options.label_smoothing) {
    if (options.balance_classes)
      fail(ErrorKind::option,
           "{} is for one class a sample; leave it out, and calibrate the model, which gives a "
           "rare label a lower threshold",
           option("class_weights"));
  }

  BatchTargets of(const Selection& samples, int first, int count) const override {
    BatchTargets batch{columns_.rows(samples, first, count)};
    for (float& label : batch.rows) label = static_cast<float>(std::lerp(label, 0.5, smoothing_));
    return batch;
  }

  SampleScore score(std::span<const float> probabilities, const Selection& samples,
                    int position) const override {
    const std::vector<float> labels = columns_.rows(samples, position, 1);
    SampleScore mean;
    for (std::size_t c = 0; c < labels.size(); ++c) {
      mean.loss += log_loss(probabilities[c], labels[c]) / labels.size();
      mean.training_loss += std::lerp(log_loss(probabilities[c], labels[c]),
                                      log_loss(probabilities[c], 1 - labels[c]), smoothing_ / 2) /
                            labels.size();
      mean.score += (probabilities[c] > 0.5F) == (labels[c] > 0.5F) ? 1.0 / labels.size() : 0;
    }
    return mean;
  }

  double chance(const Selection& samples) const override {
    const std::vector<float> labels = columns_.rows(samples);
    std::vector<double> shares(labels.size() / samples.size());
    for (std::size_t i = 0; i < labels.size(); ++i)
      shares[i % shares.size()] += double{labels[i]} / samples.size();
    double right = 0;
    for (const double share : shares) right += std::max(share, 1 - share) / shares.size();
    return std::min(right, 1.0);
  }

 private:
  TargetColumns columns_;
  double smoothing_;
};

class LabelObjective final : public Objective {
 public:
  explicit LabelObjective(int labels) : labels_(labels) {}

  int outputs() const override { return labels_; }
  const char* outputs_are() const override { return "labels"; }
  const Loss& loss() const override { return binary_cross_entropy; }
  Value link(Graph& graph, const Value& logits) const override {
    return graph.emit(op::Activate{Activation::sigmoid}, {logits});
  }

 private:
  int labels_;
};

}  // namespace

const Task& multi_label_task() {
  static const Task task{.kind = ObjectiveKind::multi_label,
                         .format = {.is_class_index = false, .names_are_classes = true},
                         .defaults = {.image_model = "multi-label-cnn",
                                      .scratch_head = "global_maxpool flatten dropout(0.1) dense"},
                         .make_objective = construct<LabelObjective>,
                         .make_targets = construct<LabelTargets>,
                         .make_assessor = construct<LabelAssessor>,
                         .inference = multi_label_inference,
                         .calibration = multi_label_calibration,
                         .training = multi_label_training,
                         .report = multi_label_report,
                         .files = probability_files,
                         .results = multi_label_results()};
  return task;
}

double log_loss(float probability, float truth) {
  const double p = std::clamp(probability, FLT_EPSILON, 1 - FLT_EPSILON);
  return -std::log(truth > 0.5F ? p : 1 - p);
}

}  // namespace convlet
