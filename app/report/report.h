// The report: one page of HTML with no script, and nothing to fetch.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "app/inference/sampler.h"
#include "convlet/evaluate.h"

namespace convlet {

/// Everything that the report is made from.
struct Findings {
  const ModelState& model;
  const Evaluation& evaluation;
  const Dataset::Impl& data;
  const Selection& images;
  const Answers& answers;
  const Calibration* calibration;           // null if none was applied
  std::size_t fitted_on;                    // how many of `images` the calibration has seen
  const Assessor& assessor;                 // of the task's own type
  std::span<const Prediction> predictions;  // for classes, these have no probabilities
  std::span<const Prediction> single_pass;  // empty without MC dropout
  std::string ood_name;
  std::span<const Prediction> unfamiliar;
  std::span<const std::string> warnings;
};

/// The sampler predicts the rotated and scrambled images that the report generates.
std::string write_report(const Findings& findings, Sampler& sampler);

/// report.css, which the build puts into the program.
extern const std::span<const std::uint8_t> report_style;

}  // namespace convlet
