#include <algorithm>
#include <array>
#include <cmath>

#include "app/inference/pass_belief.h"
#include "app/tasks/fitting.h"
#include "app/tasks/inference.h"
#include "app/tasks/multi_label/multi_label.h"
#include "app/tasks/running_moments.h"
#include "model/pass_statistics.h"

namespace convlet {
namespace {

double binary_entropy(double probability) {
  return entropy(std::array{probability, 1 - probability});
}

class LabelStatistics final : public SampleStatistics {
 public:
  explicit LabelStatistics(std::size_t labels) : labels_(labels) {}

  void add(std::span<const float> probabilities) override {
    for (std::size_t c = 0; c < labels_.size(); ++c) {
      labels_[c].probability.add(probabilities[c]);
      labels_[c].entropy += binary_entropy(probabilities[c]);
      labels_[c].votes += probabilities[c] > 0.5F ? 1 : 0;
    }
  }

  Prediction summary() const override {
    Prediction all;
    all.confidence = 1;
    for (const Sums& label : labels_) {
      const double p = label.probability.mean;
      const LabelUncertainty one{std::sqrt(label.probability.variance()), binary_entropy(p),
                                 std::max(0.0, binary_entropy(p) - label.entropy / passes())};
      all.probabilities.push_back(static_cast<float>(p));
      all.label_uncertainties.push_back(one);
      all.confidence *= std::max(p, 1 - p);
      all.entropy += one.entropy;
      all.mutual_information += one.mutual_information;
      all.standard_deviation = std::max(all.standard_deviation, one.standard_deviation);
      all.variation_ratio = std::max(
          all.variation_ratio, 1.0 * std::min(label.votes, passes() - label.votes) / passes());
    }
    all.class_index =
        static_cast<int>(std::ranges::max_element(all.probabilities) - all.probabilities.begin());
    multi_label_calibration.apply({}, all);
    return all;
  }

 private:
  struct Sums {
    RunningMoments probability;
    double entropy = 0;
    int votes = 0;
  };

  int passes() const { return labels_[0].probability.count; }

  std::vector<Sums> labels_;
};

struct LabelInference final : RowInference {
  std::unique_ptr<SampleStatistics> statistics(std::size_t labels,
                                               std::span<const float> /*truth*/) const override {
    return std::make_unique<LabelStatistics>(labels);
  }

  /// The labels count as independent.
  double information(const PassBelief& belief, std::span<const float> sample) const override {
    return belief.mutual_information(sample, [](float p) {
      return PassBelief::entropy_term(p) + PassBelief::entropy_term(1 - p);
    });
  }

  void observe(PassBelief& belief, std::span<const float> sample) const override {
    const std::size_t width = sample.size() / belief.passes();
    for (std::size_t c = 0; c < width; ++c)
      belief.branch(2, [&](std::size_t applies, std::size_t t) {
        return applies == 1 ? sample[t * width + c] : 1 - sample[t * width + c];
      });
  }
};

}  // namespace

const TaskInference& multi_label_inference = LabelInference();

}  // namespace convlet
