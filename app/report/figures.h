// The parts of the report that any task may use. Each is returned as HTML.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "app/report/chart.h"
#include "app/report/report.h"
#include "app/tasks/risk_coverage.h"

namespace convlet::html {

constexpr std::size_t gallery_size = 12;
constexpr std::size_t most_rows_listed = 200;

/// "MC dropout", "ensemble" or "single pass"
std::string method_name(const Sampling& sampling);
std::string measure_name(Measure measure);

// In plots.cpp.
std::string training_curves(const ModelState& model);
std::string uncertainty_histogram(const Findings& findings, Measure measure);
/// The error against the share that is answered, with any referral rule. `rank` orders predictions
/// for the findings' answers, and `error` has that axis's title and unit.
std::string referral_figure(const Findings& findings,
                            const std::function<RiskCoverage(std::span<const Prediction>)>& rank,
                            Axis error);
/// `counted` is what the bins count, such as "images".
std::string reliability_diagram(const Findings& findings, const char* counted);
std::string shift_figures(const Evaluation& evaluation);

// In account.cpp.
/// The data, the split, what is promised, and on what condition.
std::string account(const Findings& findings);

// In galleries.cpp. A `place` is an index into Findings::predictions.
std::string name_of_image(const Selection& images, std::size_t place);

/// How a gallery shows one prediction: a CSS class, and any text to put after it.
struct Caption {
  const char* style = "right";
  std::string suffix{};
};
using CaptionOf = Caption (*)(const Findings& findings, std::size_t place);

/// The first gallery_size samples, as images or as a table. `maps` are heat maps to lay over them.
std::string gallery(const Findings& findings, std::span<const std::size_t> places,
                    CaptionOf caption_of = nullptr, const Tensor* maps = nullptr);
/// By default the measure is mutual information, or entropy if there is only one pass.
std::string most_uncertain_gallery(const Findings& findings, std::optional<Measure> chosen = {},
                                   CaptionOf caption_of = nullptr);

using ErrorOf =
    std::function<double(const Prediction& prediction, std::size_t target, float truth)>;
/// Ranks the samples by the largest error among their targets.
std::string largest_errors_gallery(const Findings& findings, const ErrorOf& error_of);

}  // namespace convlet::html
