// The metrics for each value of the column EvaluateOptions::by.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/inference/sampler.h"

namespace convlet {

class Subgroups {
 public:
  /// There are none if `column` is empty. Fails if it has too many values.
  Subgroups(const std::string& column, const Selection& samples, const Answers& answers,
            const Sampler& sampler);

  /// Takes the samples' predictions in order.
  void add(const Prediction& prediction);
  std::vector<Subgroup> finish(const PredictOptions& options);

 private:
  struct Part {
    std::string value;
    Selection samples;
    Answers answers{};
    std::unique_ptr<Assessor> assessor{};
  };

  std::vector<Part> parts_;
  std::vector<int> part_of_;  // by position
  std::size_t added_ = 0;
};

}  // namespace convlet
