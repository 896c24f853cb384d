#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "app/inference/activation_maps.h"
#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/tasks/output.h"

namespace convlet::html {

std::string name_of_image(const Selection& images, std::size_t place) {
  const int index = images.indices[place];
  if (!images.from->names.empty()) return images.from->names[index];
  const ImageShape shape = images.from->images.shape();
  return fmt::format("{} {}", shape.height * shape.width == 1 ? "row" : "image", index);
}

std::string gallery(const Findings& findings, std::span<const std::size_t> places,
                    CaptionOf caption_of, const Tensor* maps) {
  const ModelState& model = findings.model;
  const TaskReport& report = model.task().report;
  std::vector<std::vector<std::string>> rows{{"counted from 0", "predicted", "true"}};
  std::string cells;
  for (std::size_t number = 0; number < std::min(places.size(), gallery_size); ++number) {
    const std::size_t i = places[number];
    const std::string name = name_of_image(findings.images, i);
    const std::string predicted =
        report.prediction_text(model.targets.names, findings.predictions[i]);
    const std::string truth = report.answer_text(model.targets.names, findings.answers, i);
    const Caption caption = caption_of != nullptr ? caption_of(findings, i) : Caption{};
    rows.push_back({name, predicted + caption.suffix, truth});
    if (model.is_table()) continue;
    constexpr int enlarged_side = 400;
    const Picture picture = thumbnail(
        displayable(findings.images.from->images, findings.images.indices[i]), enlarged_side);
    cells += fmt::format(
        "<li>{0}<span class='{1}' title='{2}'><b>{2}</b>{3}</span><span title='{4}'>is "
        "{4}</span>{5}</li>\n",
        image(maps != nullptr ? with_heat(picture, *maps, number) : picture, name), caption.style,
        escape(predicted), caption.suffix, truth.empty() ? "none" : escape(truth), file_name(name));
  }
  return model.is_table() ? table(rows) : fmt::format("<ol class='gallery'>{}</ol>", cells);
}

std::string most_uncertain_gallery(const Findings& findings, std::optional<Measure> chosen,
                                   CaptionOf caption_of) {
  const Measure measure = chosen.value_or(
      findings.evaluation.sampling.passes > 1 ? Measure::mutual_information : Measure::entropy);
  return figure("Most uncertain",
                gallery(findings, most_uncertain(findings.predictions, measure), caption_of),
                fmt::format("The samples with the most {}, each with the model's answer and then "
                            "the true one. More like these would teach it the most.",
                            measure_name(measure)),
                "half");
}

std::string largest_errors_gallery(const Findings& findings, const ErrorOf& error_of) {
  const std::size_t width = findings.model.targets.names.size();
  std::vector<double> largest(findings.predictions.size());
  for (std::size_t i = 0; i < largest.size(); ++i)
    for (std::size_t c = 0; c < width; ++c)
      largest[i] = std::max(
          largest[i], error_of(findings.predictions[i], c, findings.answers.values[i * width + c]));
  std::vector<std::size_t> places(largest.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, std::greater{}, [&](std::size_t i) { return largest[i]; });
  return figure("Largest errors", gallery(findings, places),
                "Check whether what is given as true is right.", "half");
}

}  // namespace convlet::html
