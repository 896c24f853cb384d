#include "app/tasks/classification/classification.h"

#include <algorithm>
#include <cmath>

#include "app/tasks/classification/metrics.h"
#include "app/tasks/target_columns.h"

namespace convlet {
namespace {

class ClassTargets final : public Targets {
 public:
  ClassTargets(const ModelState& model, const Dataset::Impl& data, const Selection& training,
               const LossOptions& options)
      : class_of_(class_indices(model.targets, data)),
        weights_(model.targets.names.size(), 1),
        smoothing_(options.label_smoothing) {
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

}  // namespace

const Task& classification_task() {
  static const Task task{.kind = ObjectiveKind::classification,
                         .format = {.is_class_index = true, .names_are_classes = true},
                         .defaults = {.image_model = "small-cnn",
                                      .min_image_side = 10,
                                      .scratch_head = "global_avgpool flatten dropout(0.1) dense"},
                         .make_objective = construct<SoftmaxObjective>,
                         .make_targets = construct<ClassTargets>,
                         .make_assessor = construct<ClassAssessor>,
                         .inference = classification_inference,
                         .calibration = classification_calibration,
                         .training = classification_training,
                         .report = classification_report,
                         .files = probability_files,
                         .results = classification_results()};
  return task;
}

}  // namespace convlet
