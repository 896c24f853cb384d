// The part of a task that turns a network's outputs into predictions, and chooses among those.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "convlet/predict.h"

namespace convlet {

struct ModelState;
class PassBelief;
struct SampleFeed;
class Sampler;

/// Predicts images one at a time at their own sizes, for one job.
class ImagePredictor {
 public:
  virtual ~ImagePredictor() = default;

  /// The result is calibrated, if the sampler has a calibration for this number of passes. Without
  /// `is_output`, the options that save or keep masks do not apply.
  virtual Prediction predict(const SampleFeed& feed, int image, int mc_samples, bool is_output) = 0;
};

/// Running sums over the passes for one sample.
class SampleStatistics {
 public:
  virtual ~SampleStatistics() = default;

  /// Adds one pass, as TaskInference::decode returns it.
  virtual void add(std::span<const float> row) = 0;
  /// Adds several passes, as op::Tally sums them. Only called if Objective::ends_with_softmax.
  virtual void add_tally(std::span<const float> /*tally*/) {}
  virtual Prediction summary() const = 0;
};

/// The defaults suit a task that predicts probabilities.
class TaskInference {
 public:
  virtual ~TaskInference() = default;

  /// For a task with masks. It then takes the place of `statistics`, `decode` and the likelihood.
  virtual std::unique_ptr<ImagePredictor> image_predictor(Sampler& /*sampler*/) const {
    return nullptr;
  }
  /// `truth` is the sample's row of Answers::values, or empty if that is unknown.
  virtual std::unique_ptr<SampleStatistics> statistics(std::size_t /*targets*/,
                                                       std::span<const float> /*truth*/) const {
    return nullptr;
  }
  /// Converts a batch of one network's outputs to the form of PredictResult::samples. The result
  /// may point into `scratch`.
  virtual std::span<const float> decode(const ModelState& /*member*/, std::span<const float> rows,
                                        std::vector<float>& /*scratch*/) const {
    return rows;
  }
  /// The measures of uncertainty that are defined for this many passes, the simplest first.
  virtual std::vector<Measure> measures(int passes) const {
    if (passes == 1) return {Measure::confidence, Measure::entropy};
    return {Measure::confidence, Measure::entropy, Measure::standard_deviation,
            Measure::mutual_information, Measure::variation_ratio};
  }
  /// The answer as one number, whose distribution shows whether the inputs have shifted.
  virtual double answer_as_number(const Prediction& prediction) const {
    return prediction.class_index;
  }
  /// 1 if a heat map should show what raises this output, or -1 for what lowers it.
  virtual float heat_direction(const ModelState& /*model*/, const Prediction& /*prediction*/,
                               int /*output*/) const {
    return 1;
  }
  /// Why the model's uncertainty is meaningless until it is calibrated. Usually empty.
  virtual std::string warning(const ModelState& /*model*/) const { return {}; }

  // The likelihood, for BatchBALD. A `sample` has a decoded row for each pass.
  /// The mutual information between the sample's target and the pass, in nats.
  virtual double information(const PassBelief& /*belief*/,
                             std::span<const float> /*sample*/) const {
    return 0;
  }
  /// Conditions the belief on each value that the sample's target may have.
  virtual void observe(PassBelief& /*belief*/, std::span<const float> /*sample*/) const {}
  /// How many candidates it is affordable to compare.
  virtual std::size_t max_candidates() const { return 5000; }

  /// The prediction for one decoded pass.
  Prediction of_one_pass(std::size_t targets, std::span<const float> row) const {
    const std::unique_ptr<SampleStatistics> sums = statistics(targets, {});
    sums->add(row);
    return sums->summary();
  }
};

/// For a task whose prediction is one row of outputs, which must define these three.
class RowInference : public TaskInference {
 public:
  std::unique_ptr<SampleStatistics> statistics(std::size_t targets,
                                               std::span<const float> truth) const override = 0;
  double information(const PassBelief& belief, std::span<const float> sample) const override = 0;
  void observe(PassBelief& belief, std::span<const float> sample) const override = 0;
};

}  // namespace convlet
