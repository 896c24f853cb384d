#include "app/analysis/target_metrics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/analysis/target_statistics.h"
#include "app/tasks/multi_label/multi_label.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

std::size_t width_of(const Prediction& prediction) {
  return std::max(prediction.estimates.size(), prediction.probabilities.size());
}

double average_precision(std::span<const Cut> cuts) {
  double sum = 0, found = 0;
  for (const Cut& cut : cuts)
    sum += (cut.right - std::exchange(found, cut.right)) * cut.right / cut.taken;
  return ratio(sum, found);
}

Assessment assess_labels(std::span<const Prediction> predictions, std::span<const float> marks) {
  const std::size_t width = width_of(predictions[0]);
  Assessment result;
  std::vector<double> taken(width), right(width);
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    for (const int c : predictions[i].labels) ++taken.at(c), right[c] += marks[i * width + c];
    for (std::size_t c = 0; c < width; ++c) {
      const float p = predictions[i].probabilities[c], mark = marks[i * width + c];
      result.nll += log_loss(p, mark) / marks.size();
      result.brier += std::pow(p - mark, 2) / marks.size();
    }
  }

  MultiLabelMetrics& all = result.multi_label.emplace();
  double all_right = 0, all_counted = 0;
  for (std::size_t c = 0; c < width; ++c) {
    const std::vector<Cut> cuts = cuts_of(predictions, marks, c);
    const double marked = cuts.back().right;
    LabelMetrics label{{static_cast<std::size_t>(marked), ratio(right[c], taken[c]),
                        ratio(right[c], marked), ratio(2 * right[c], marked + taken[c])},
                       average_precision(cuts)};
    all.mean_average_precision += label.average_precision / width;
    all.f1_macro += label.f1 / width;
    all.labels.push_back(label);
    all_right += right[c];
    all_counted += marked + taken[c];
  }
  all.f1_micro = ratio(2 * all_right, all_counted);
  result.accuracy = 1 - (all_counted - 2 * all_right) / marks.size();
  return result;
}

TargetMetrics metrics_of_target(std::span<const Prediction> predictions,
                                std::span<const float> truth, std::size_t target) {
  const std::size_t count = predictions.size(), width = truth.size() / count;
  RunningMoments values;
  double squares = 0, errors = 0, covered = 0, widths = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Estimate& estimate = predictions[i].estimates[target];
    const double value = truth[i * width + target];
    values.add(value);
    squares += std::pow(value - estimate.mean, 2);
    errors += std::abs(value - estimate.mean);
    covered += value >= estimate.lower && value <= estimate.upper ? 1 : 0;
    widths += estimate.upper - estimate.lower;
  }
  const double r2 = values.squares > 0 ? 1 - squares / values.squares : squares > 0 ? 0 : 1;
  return {std::sqrt(squares / count), errors / count, r2, covered / count, widths / count};
}

Assessment assess_numbers(std::span<const Prediction> predictions, std::span<const float> truth) {
  const std::size_t width = width_of(predictions[0]);
  Assessment result;
  RegressionMetrics& all = result.regression.emplace();
  for (std::size_t c = 0; c < width; ++c) {
    const TargetMetrics& one = all.targets.emplace_back(metrics_of_target(predictions, truth, c));
    for (const auto figure : {&TargetMetrics::rmse, &TargetMetrics::mae, &TargetMetrics::r2,
                              &TargetMetrics::coverage, &TargetMetrics::mean_width})
      all.*figure += one.*figure / width;
  }
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    double of_one_gaussian = 0;
    for (std::size_t c = 0; const Estimate& estimate : predictions[i].estimates)
      of_one_gaussian +=
          log_density(truth[i * width + c++], estimate.mean, estimate.standard_deviation);
    all.log_likelihood +=
        predictions[i].log_likelihood.value_or(of_one_gaussian) / predictions.size();
  }
  result.accuracy = all.r2;
  result.nll = -all.log_likelihood;
  return result;
}

}  // namespace

std::vector<Cut> cuts_of(std::span<const Prediction> predictions, std::span<const float> marks,
                         std::size_t label) {
  const std::size_t width = marks.size() / predictions.size();
  std::vector<std::pair<double, float>> ranked;
  ranked.reserve(predictions.size());
  for (const Prediction& prediction : predictions)
    ranked.emplace_back(prediction.probabilities[label], marks[ranked.size() * width + label]);
  std::ranges::sort(ranked, std::greater{});

  std::vector<Cut> cuts;
  Cut cut;
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    const bool is_last = i + 1 == ranked.size();
    const double next = is_last ? 0 : ranked[i + 1].first;
    cut = {(ranked[i].first + next) / 2, cut.taken + 1, cut.right + ranked[i].second};
    if (is_last || next < ranked[i].first) cuts.push_back(cut);
  }
  return cuts;
}

std::vector<double> sorted_z_scores(std::span<const Prediction> predictions,
                                    std::span<const float> truth, std::size_t target) {
  const std::size_t width = truth.size() / predictions.size();
  std::vector<double> scores;
  scores.reserve(predictions.size());
  for (const Prediction& prediction : predictions) {
    const Estimate& estimate = prediction.estimates[target];
    scores.push_back(std::abs(truth[scores.size() * width + target] - estimate.mean) /
                     estimate.standard_deviation);
  }
  std::ranges::sort(scores);
  return scores;
}

Assessment assess_targets(std::span<const Prediction> predictions, std::span<const float> targets) {
  const std::size_t width = predictions.empty() ? 0 : width_of(predictions[0]);
  if (width == 0 || targets.size() != predictions.size() * width)
    fail(
        "there are {} predictions of {} values, and {} targets; give a row for each, and at least "
        "one",
        predictions.size(), width, targets.size());
  for (const Prediction& prediction : predictions)
    if (prediction.estimates.size() != predictions[0].estimates.size() ||
        prediction.probabilities.size() != predictions[0].probabilities.size())
      fail("the predictions differ in their size; give what a single model predicted");
  return predictions[0].estimates.empty() ? assess_labels(predictions, targets)
                                          : assess_numbers(predictions, targets);
}

std::vector<Figure> figures_of(const Assessment& assessment) {
  if (const auto& numbers = assessment.regression) {
    std::vector<Figure> figures{{"rmse", "RMSE", numbers->rmse},
                                {"mae", "MAE", numbers->mae},
                                {"r2", "R²", numbers->r2},
                                {"log_likelihood", "log-likelihood", numbers->log_likelihood}};
    if (!std::isnan(numbers->coverage))
      figures.push_back({"coverage", "coverage", numbers->coverage, true});
    return figures;
  }
  if (const auto& labels = assessment.multi_label)
    return {{"mean_average_precision", "mAP", labels->mean_average_precision},
            {"f1_micro", "micro F1", labels->f1_micro},
            {"f1_macro", "macro F1", labels->f1_macro},
            {"nll", "NLL", assessment.nll}};
  return {{"accuracy", "accuracy", assessment.accuracy, true},
          {"nll", "NLL", assessment.nll},
          {"brier", "Brier", assessment.brier},
          {"ece", "ECE", assessment.ece}};
}

std::string format_figure(double value, bool is_share) {
  if (is_share) return fmt::format("{:.2f}%", 100 * value);
  const bool is_large = std::abs(value) >= 1000 && std::abs(value) < 1e12;
  return is_large ? fmt::format("{:.0f}", value) : fmt::format("{:#.4g}", value);
}

}  // namespace convlet
