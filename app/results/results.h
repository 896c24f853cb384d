// The record of each result. A record may refer to its result, and must not outlive it.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "app/record/record.h"
#include "convlet/audit.h"
#include "convlet/doctor.h"
#include "convlet/model.h"

namespace convlet {

// evaluation.cpp
Record record_of(const Evaluation& result, const Model& model);
Record record_of(const Leakage& leakage);
/// With many classes an assessment's record is large, so only one at a time should exist.
FieldValue deferred_assessment(const Assessment& found, const Model& model);

// calibration.cpp
Record record_of(const Calibration& calibration, const Model& model);
Record record_of(const CalibrateResult& result, const Model& model);

// training.cpp
Record record_of(const EpochResult& epoch, const Model& model);
/// `next_command` is the command that the summary suggests.
Record record_of(const TrainResult& result, const Dataset& data, const Model& model,
                 const std::string& next_command = {});
std::string training_log_csv(const std::vector<EpochResult>& epochs, const Model& model);
/// "91.2% of 500 test images are right (95% interval: ...)"
std::string summary_line(const TrainSummary& summary, const Dataset& data);

// inspection.cpp
Record record_of(const Explanation& plan, const Model& model, const ExplainOptions& options);
Record record_of(const Benchmark& result);
Record record_of(const Diagnosis& diagnosis);
Record record_of(const std::vector<GradientCheck>& checks);
Record record_of(const Heatmaps& result, const Model& model);

// data.cpp
Record record_of(const Dataset& data);
Record record_of(const Audit& audit, const Dataset& data);
std::string suspects_csv(const Audit& audit);

// common.cpp
Record record_of(const DeviceInfo& device);
/// The start of most records: the device that the result was computed on, and then `fields`.
Record record_on(const DeviceInfo& device, const char* python_class, const Fields& fields = {});
Fields fields_of(const Sampling& sampling);
/// "device  cpu (Eigen with AVX2, 8 threads)", and perhaps a second line about memory.
std::string device_lines(const DeviceInfo& device);
/// "images" or "rows"
const char* samples_in(const TableSpec& table);
/// "images of 1x28x28, 10 classes"
std::string samples_and_outputs(const Dataset& data);
/// "10 classes"
std::string count_of_outputs(ObjectiveKind kind, std::size_t count);

/// The classes, labels or targets of a Model or a Dataset.
const std::vector<std::string>& output_names(const auto& owner) {
  return owner.classes().empty() ? owner.target_names() : owner.classes();
}

/// No value for a page that was not asked for.
inline FieldValue unless_empty(const std::string& text) {
  return text.empty() ? FieldValue() : FieldValue(text);
}

/// Indexed by Measure.
inline constexpr auto measure_names =
    std::to_array({"confidence", "entropy", "std", "mutual_information", "variation_ratio",
                   "distance", "epistemic_std"});
inline const char* name_of(Measure measure) {
  return measure_names.at(static_cast<std::size_t>(measure));
}

}  // namespace convlet
