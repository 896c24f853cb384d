// The parts of an evaluation that the terminal and the report show alike. They are plain text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/record/output_formats.h"
#include "convlet/calibrate.h"

namespace convlet {

/// The metrics of the method that was asked for, and then any that only another method has, without
/// their intervals.
std::vector<Metric> all_metrics(const Evaluation& result);

/// Sentences on what the metrics and their intervals refer to, and on how the methods compare.
std::vector<std::string> metric_notes(const Evaluation& result,
                                      const std::vector<std::string>& names,
                                      const std::optional<Calibration>& calibration);

/// A header, and two rows for each subgroup: its main metrics, and their intervals.
TextRows subgroup_rows(const Evaluation& result, const char* samples);

}  // namespace convlet
