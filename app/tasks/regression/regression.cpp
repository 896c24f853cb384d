#include "app/tasks/regression/regression.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "app/tasks/target_columns.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

class NumberTargets final : public Targets {
 public:
  NumberTargets(TargetColumns columns, TargetScale scale)
      : columns_(std::move(columns)), scale_(std::move(scale)) {}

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
      mean.right += (1 - std::pow(truth[c] - outputs[c], 2)) / count;
    }
    mean.own_loss = mean.loss;
    return mean;
  }

  double chance(const Selection& /*samples*/) const override { return 0; }

 private:
  TargetColumns columns_;
  TargetScale scale_;
};

}  // namespace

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

Value Regression::link(Graph& graph, const Value& outputs) const {
  return graph.emit(op::Add{1, 0}, {outputs, outputs});
}

std::unique_ptr<Targets> Regression::targets(const Dataset::Impl& data,
                                             const Selection& /*training*/,
                                             const LossOptions& options) const {
  if (options.balance_classes || options.label_smoothing > 0)
    fail(ErrorKind::option, "{} is for classes, and {} has numbers to predict; leave it out",
         option(options.balance_classes ? "class_weights" : "label_smoothing"), data.name);
  return std::make_unique<NumberTargets>(TargetColumns(kind(), names_, data), scale_);
}

double noise_of(double output) {
  return std::max(output, 0.0) + std::log1p(std::exp(-std::abs(output))) +
         op::GaussianNll::least_noise;
}

double log_density(double value, double mean, double deviation) {
  const double z = (value - mean) / deviation;
  return -z * z / 2 - std::log(deviation * std::sqrt(2 * std::numbers::pi));
}

}  // namespace convlet
