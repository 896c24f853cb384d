// The parts of the report, each as HTML.
#pragma once

#include <string>

#include "app/report/distortions.h"
#include "app/report/report.h"

namespace convlet::html {

/// "MC dropout", "ensemble" or "single pass"
std::string method_name(const Sampling& sampling);
std::string measure_name(Measure measure);

// In plots.cpp.
std::string training_curves(const ModelState& model);
std::string reliability_diagram(const Findings& findings);
std::string risk_coverage_curve(const Findings& findings);
std::string doubt_histogram(const Findings& findings, Measure measure);

// In target_plots.cpp.
std::string target_figures(const Findings& findings);

// In galleries.cpp.
std::string largest_errors_gallery(const Findings& findings);
std::string most_uncertain_gallery(const Findings& findings);
std::string confidently_wrong_gallery(const Findings& findings);
std::string heat_gallery(const Findings& findings, Sampler& sampler);
std::string rotation_scatter(const Findings& findings, const Rotation& rotation);

}  // namespace convlet::html
