// The library's results, as the dataclasses of convlet/results.py.
#pragma once

#include "python/bindings/values.h"

namespace convlet::python {

/// Predictions by column, which takes far less memory than a Prediction for each image.
class PredictionColumns {
 public:
  void add(Prediction&& row);
  /// `result` is the rest: all but its predictions.
  nb::object finish(PredictResult result, const Model& model, bool with_distance) &&;

 private:
  std::vector<std::string> inputs_;
  std::vector<std::string> true_labels_;
  std::vector<std::string> groups_;
  std::vector<std::int64_t> class_index_;
  std::vector<float> probabilities_;
  std::vector<float> features_;
  std::array<std::vector<float>, 6> measures_;      // by Measure
  std::array<std::vector<float>, 3> label_doubts_;  // as LabelDoubt has them
  std::array<std::vector<float>, 6> estimates_;     // as Estimate has them
  std::vector<std::uint8_t> unknown_;
  std::vector<std::size_t> set_members_;  // or the labels that apply, as places in `probabilities_`
};

nb::object to_python(const DeviceInfo& device);
nb::object to_python(const EpochResult& epoch);
nb::object to_python(const TrainStart& start, const Dataset& data, const Model& model);
nb::object to_python(const TrainResult& result, const Dataset& data, const Model& model);
nb::object to_python(Evaluation result, const Model& model);
nb::object to_python(const Calibration& calibration);
nb::object to_python(const CalibrateResult& result, const Model& model);
nb::object to_python(Heatmaps result, const Model& model);
nb::object to_python(const Audit& audit);
nb::object to_python(const Explanation& plan);
nb::object to_python(const Benchmark& result);
nb::object to_python(const GradientCheck& check);
nb::object to_python(const Diagnosis& diagnosis);

}  // namespace convlet::python
