#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/inference/workload.h"

namespace convlet {

void warn(const PredictOptions& options, const std::string& message);

/// Turns images into predictions: the passes of a model and its ensemble, then its calibration.
class Sampler {
 public:
  /// Checks the options, and warns of what will make the results less than they seem.
  Sampler(const Model& model, const PredictOptions& options);

  /// As the options say. Warns if the passes were too few.
  PredictResult predict(const Feed& feed);
  /// With another number of passes, and no warnings.
  PredictResult run(const Feed& feed, int mc_samples, bool keep_samples = false);

  bool has_dropout() const;

 private:
  void run_part(const Feed& feed, int first, int count, PredictResult& result);

  PredictOptions options_;
  std::vector<const Model*> members_;
  std::optional<Calibration> calibration_;
  OpenDevice device_;
};

}  // namespace convlet
