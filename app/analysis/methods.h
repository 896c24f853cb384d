// Predicts labelled samples in each way that a model can: a single pass, MC dropout, an ensemble.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "app/inference/sampler.h"
#include "convlet/evaluate.h"

namespace convlet {

/// One method's predictions, for the labelled images and the out-of-distribution ones.
struct MethodRun : Method {
  std::unique_ptr<Assessor> assessor{};
  std::vector<Prediction> unfamiliar{};
  std::unique_ptr<Assessor> uncalibrated{};  // if it is calibrated, and there are other methods

  /// Only one method can have the calibration, so they are compared without it.
  const Assessor& to_compare() const { return uncalibrated ? *uncalibrated : *assessor; }
};

struct MethodRuns {
  /// The last is the one that the sampler's options ask for. With MC dropout, the one before it is
  /// the same with dropout off.
  std::deque<MethodRun> methods;
  PredictResult result;  // of the last, without its predictions

  /// `look` sees each prediction of the last method. For a report, an ensemble's first member has
  /// MC dropout if it can. It keeps references to the sampler's calibration and to `answers`.
  MethodRuns(Sampler& sampler, const Selection& images, const Answers& answers,
             const SampleFeed& ood, bool for_report,
             const std::function<void(const Prediction&)>& look);

  const MethodRun& asked() const { return methods.back(); }
  const MethodRun& single_pass() const {
    return methods[methods.size() - (result.sampling.mc_samples > 0 ? 2 : 1)];
  }
};

}  // namespace convlet
