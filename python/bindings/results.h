// The library's results, as objects of the classes in convlet/results.py.
#pragma once

#include <map>
#include <memory>

#include "app/results/results.h"
#include "app/tasks/results.h"
#include "python/bindings/values.h"

namespace convlet::python {

nb::object to_python(const FieldValue& value);

/// Collects predictions by column, which takes far less memory than a Prediction for each image.
/// Copying an empty one is much cheaper than constructing another.
class PredictionArrays {
 public:
  PredictionArrays(const Model& model, const Sampling& sampling, const PredictOptions& options);

  void add(Prediction&& row);
  /// `result` supplies everything but the predictions.
  nb::object finish(PredictResult result, const Model& model) &&;

 private:
  /// The numeric columns that share one attribute.
  struct NumberArray {
    std::shared_ptr<PredictionColumns> columns = std::make_shared<PredictionColumns>();
    std::vector<float> values{};
  };

  nb::list layout_;  // (name, attribute, index or None) for each column of the CSV
  std::map<std::string, NumberArray> arrays_;
  const char* mask_name_ = nullptr;
  std::vector<int> Prediction::*mask_members_ = nullptr;
  std::vector<std::uint8_t> mask_;
  std::vector<std::string> inputs_, true_labels_, groups_;
  std::vector<std::int64_t> class_index_;
  std::vector<float> probabilities_, features_;
  std::vector<std::uint8_t> unknown_, abstain_;
  std::vector<PredictedMask> predicted_masks_;
  bool has_referral_ = false;
};

}  // namespace convlet::python
