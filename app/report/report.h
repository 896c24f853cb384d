// The report: one page of HTML with no script, and nothing to fetch.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "app/analysis/sampler.h"
#include "convlet/evaluate.h"

namespace convlet {

/// What an evaluation knows beyond its figures.
struct Findings {
  const ModelState& model;
  const Evaluation& evaluation;
  std::string data_name;
  const Selection& images;
  std::span<const int> labels;
  std::span<const Prediction> predictions;  // these and the others are without their lists
  std::span<const Prediction> single_pass;  // empty without MC dropout
  std::string ood_name;
  std::span<const Prediction> unfamiliar;
  std::span<const std::string> warnings;
  std::span<const float>
      truth;  // in place of `labels`, for the other objectives, whose predictions keep their lists
};

/// The sampler is for the images that the report makes up: turned ones, and scrambled ones.
std::string write_report(const Findings& findings, Sampler& sampler);

/// A page with only the training curves.
std::string training_page(const ModelState& model);

/// report.css, which the build puts into the program.
extern const std::span<const std::uint8_t> report_style;

}  // namespace convlet
