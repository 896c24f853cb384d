#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "app/analysis/outcomes.h"
#include "app/tasks/classification/classification.h"
#include "app/tasks/fitting.h"
#include "app/tasks/target_columns.h"
#include "app/training/folds.h"

namespace convlet {
namespace {

NextStep next_step(const TrainSummary& summary, const ModelState& model,
                   const TrainOptions& options) {
  const bool from_scratch = model.origin.empty();
  if (summary.high - summary.low > 0.15 && summary.groups < 100 && options.folds == 0 &&
      options.early_stopping == 0)
    return NextStep::folds;
  // A report needs samples that the model was not trained on.
  const NextStep otherwise = summary.out_of_fold ? NextStep::calibrate : NextStep::report;
  if (model.is_table()) return otherwise;
  // A recipe decides the augmentation by a trial, which advice should not overrule.
  if (from_scratch && summary.overfits && !options.augments() && !options.chooses_recipe)
    return NextStep::augment;
  if (from_scratch && !summary.overfits && summary.training_accuracy < 0.9)
    return NextStep::more_epochs;
  return summary.high < 0.93 && !from_scratch ? NextStep::audit : otherwise;
}

struct ClassTraining final : TaskTraining {
  /// With few errors to learn from, the best fit would be overconfident, so it is clamped.
  double head_temperature(const JudgedFold& all) const override {
    const std::vector<int>& labels = all.answers.labels;
    return std::clamp(fit_temperature(all.predictions, labels), labels.size() < 200 ? 1.0 : 0.5,
                      2.0);
  }

  double likeliest_temperature(std::span<const Prediction> predictions, const Answers& answers,
                               double usual) const override {
    return fit_temperature(predictions, answers.labels, {.median = usual, .log_deviation = 0.4});
  }

  std::optional<TrainSummary> summary(const Selection& samples, std::span<const float> right,
                                      Split split, const TrainResult& result,
                                      const ModelState& model,
                                      const TrainOptions& options) const override {
    TrainSummary summary{split, right.size(),
                         std::accumulate(right.begin(), right.end(), 0.0) / right.size()};
    summary.out_of_fold = split == Split::train;
    summary.groups = ClusterSizes(samples).count;
    // Folds share training samples, so their errors are correlated (Nadeau and Bengio, 2003).
    const double variance_factor =
        summary.out_of_fold ? 1 + options.folds / (options.folds - 1.0) : 1;
    std::tie(summary.low, summary.high) =
        accuracy_interval(summary.accuracy, samples, variance_factor);

    std::map<int, std::pair<std::size_t, std::size_t>> classes;  // the images, and the right ones
    for (int i = 0; i < samples.size(); ++i) {
      auto& [images, found] = classes[samples.label(i)];
      ++images, found += right[i] > 0 ? 1 : 0;
    }
    const auto weakest = std::ranges::min_element(
        classes, {}, [](const auto& one) { return 1.0 * one.second.second / one.second.first; });
    summary.weakest_class = weakest->first;
    std::tie(summary.weakest_images, summary.weakest_right) = weakest->second;
    summary.training_accuracy = result.epochs.at(std::max(result.kept_epoch, 1) - 1).score;
    summary.overfits = summary.training_accuracy > summary.high + 0.05;
    summary.next = next_step(summary, model, options);
    return summary;
  }

  /// The score is 1 − p(label).
  std::vector<double> audit(const ModelState& model, const Dataset::Impl& data,
                            const JudgedFold& fold, double temperature,
                            std::span<Suspect> suspects) const override {
    const std::vector<int> class_of = class_indices(model.targets, data);
    std::vector<double> scores;
    for (Prediction prediction : fold.predictions) {
      Suspect& sample = suspects[fold.images[scores.size()]];
      classification_calibration.apply({.temperature = temperature}, prediction);
      std::vector<float> p(class_of.size());  // in the data's order of classes
      for (std::size_t c = 0; c < p.size(); ++c) p[c] = prediction.probabilities[class_of[c]];
      scores.push_back(1.0 - std::exchange(p[sample.label], -1.0F));
      sample.likely = static_cast<int>(std::ranges::max_element(p) - p.begin());
    }
    return scores;
  }
};

}  // namespace

const TaskTraining& classification_training = ClassTraining();

}  // namespace convlet
