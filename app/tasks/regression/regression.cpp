#include "app/tasks/regression/regression.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "app/tasks/regression/metrics.h"
#include "app/tasks/target_columns.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

class NumberTargets final : public Targets {
 public:
  NumberTargets(const ModelState& model, const Dataset::Impl& data, const Selection& /*training*/,
                const LossOptions& options)
      : columns_(model, data), scale_(target_scale(model)) {
    if (options.balance_classes || options.label_smoothing > 0)
      fail(ErrorKind::option, "{} is for classes, and {} has numbers to predict; leave it out",
           option(options.balance_classes ? "class_weights" : "label_smoothing"), data.name);
  }

  BatchTargets of(const Selection& samples, int first, int count) const override {
    return {scale_.standardized(columns_.rows(samples, first, count))};
  }

  SampleScore score(std::span<const float> outputs, const Selection& samples,
                    int position) const override {
    const std::vector<float> truth = of(samples, position, 1).rows;
    const std::size_t count = truth.size();
    SampleScore mean;
    for (std::size_t c = 0; c < count; ++c) {
      mean.loss -= log_density(truth[c], outputs[c], noise_of(outputs[count + c])) / count;
      mean.score += (1 - std::pow(truth[c] - outputs[c], 2)) / count;
    }
    mean.training_loss = mean.loss;
    return mean;
  }

  double chance(const Selection& /*samples*/) const override { return 0; }

 private:
  TargetColumns columns_;
  TargetScale scale_;
};

class NumberObjective final : public Objective {
 public:
  explicit NumberObjective(int targets) : NumberObjective(TargetScale::of({}, targets), beta_nll) {}
  NumberObjective(TargetScale scale, const Loss& loss) : scale_(std::move(scale)), loss_(loss) {}

  int outputs() const override { return 2 * static_cast<int>(scale_.mean.size()); }
  const char* outputs_are() const override {
    return "to predict, a mean and a noise for each target";
  }
  const Loss& loss() const override { return loss_; }
  /// The identity. Rescaling in float32 on the device would lose precision if the mean is large.
  Value link(Graph& graph, const Value& outputs) const override {
    return graph.emit(op::Add{1, 0}, {outputs, outputs});
  }

  const TargetScale& scale() const { return scale_; }

 private:
  TargetScale scale_;
  const Loss& loss_;
};

}  // namespace

const Task& regression_task() {
  static const Task task{.kind = ObjectiveKind::regression,
                         .format = {.is_class_index = false, .names_are_classes = false},
                         .outputs_per_target = 2,
                         // A target may be a position in the image, which a shift would change.
                         .defaults = {.image_model = "regression-cnn",
                                      .shifts_photos = false,
                                      .scratch_head = "flatten dense(128) relu dropout(0.15) dense",
                                      .head_penalties = {2000, 200, 20}},
                         .make_objective = construct<NumberObjective>,
                         .make_targets = construct<NumberTargets>,
                         .make_assessor = construct<NumberAssessor>,
                         .inference = regression_inference,
                         .calibration = regression_calibration,
                         .training = regression_training,
                         .report = regression_report,
                         .files = regression_files,
                         .results = regression_results()};
  return task;
}

const TargetScale& target_scale(const ModelState& model) {
  return static_cast<const NumberObjective&>(*model.objective).scale();
}

void set_target_scale(ModelState& model, TargetScale scale, const Loss& loss) {
  model.objective = std::make_shared<NumberObjective>(std::move(scale), loss);
}

TargetScale TargetScale::of(std::span<const float> rows, std::size_t count) {
  TargetScale scale{std::vector<double>(count), std::vector<double>(count)};
  const auto samples = static_cast<double>(rows.size()) / count;
  for (std::size_t i = 0; i < rows.size(); ++i) scale.mean[i % count] += rows[i];
  for (double& mean : scale.mean) mean /= std::max(samples, 1.0);
  for (std::size_t i = 0; i < rows.size(); ++i)
    scale.deviation[i % count] += std::pow(rows[i] - scale.mean[i % count], 2) / samples;
  for (double& deviation : scale.deviation) deviation = deviation > 0 ? std::sqrt(deviation) : 1;
  return scale;
}

std::vector<float> TargetScale::standardized(std::vector<float> rows) const {
  for (std::size_t i = 0; i < rows.size(); ++i)
    rows[i] = static_cast<float>((rows[i] - mean[i % mean.size()]) / deviation[i % mean.size()]);
  return rows;
}

double noise_of(double output) {
  return std::max(output, 0.0) + std::log1p(std::exp(-std::abs(output))) +
         op::GaussianNll::least_noise;
}

double log_density(double value, double mean, double deviation) {
  const double z = (value - mean) / deviation;
  return -z * z / 2 - std::log(deviation * std::sqrt(2 * std::numbers::pi));
}

std::string mean_warning(std::span<const TargetMetrics> each,
                         const std::vector<std::string>& targets, std::size_t count,
                         const std::string& samples) {
  if (count < 2) return {};
  // Uninformative inputs still reach an R² of about 2 / count by luck.
  const double least_r2 = 0.01 + std::min(2.0 / count, 0.1);
  const auto worst = std::ranges::min_element(each, {}, &TargetMetrics::r2);
  if (worst->r2 >= least_r2) return {};
  return fmt::format(
      "the model does no better than the mean of '{}' on the {} {} (R² is {:.3f}); check that the "
      "inputs bear on it, then train with more {} or another {}",
      printable(targets[worst - each.begin()]), count, samples, worst->r2, option("epochs"),
      option("learning_rate"));
}

}  // namespace convlet
