// The library's results, as the dataclasses of convlet/results.py.
#pragma once

#include "python/bindings/values.h"

namespace convlet::python {

using Names = std::span<const std::string>;

/// Predictions by column, which takes far less memory than a Prediction for each image.
class PredictionColumns {
 public:
  void add(Prediction&& row);
  /// `result` is the rest: all but its predictions.
  nb::object finish(PredictResult result, Names classes, bool with_distance) &&;

 private:
  std::vector<std::string> inputs_;
  std::vector<std::int64_t> class_index_;
  std::vector<float> probabilities_;
  std::vector<float> features_;
  std::array<std::vector<float>, 6> measures_;  // by Measure
  std::vector<std::uint8_t> unknown_;
  std::vector<std::size_t> set_members_;  // places in `probabilities_`
};

nb::object to_python(const DeviceInfo& device);
nb::object to_python(const EpochResult& epoch);
nb::object to_python(const TrainStart& start, const Dataset& data, const Model& model);
nb::object to_python(const TrainResult& result, const Dataset& data, const Model& model);
nb::object to_python(Evaluation result, Names classes);
nb::object to_python(const Calibration& calibration);
nb::object to_python(const CalibrateResult& result, Names classes);
nb::object to_python(Heatmaps result, Names classes);
nb::object to_python(const Audit& audit, Names classes);
nb::object to_python(const Explanation& plan);
nb::object to_python(const Benchmark& result);
nb::object to_python(const GradientCheck& check);
nb::object to_python(const Diagnosis& diagnosis);

}  // namespace convlet::python
