#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "app/analysis/activation_maps.h"
#include "app/analysis/target_statistics.h"
#include "app/report/chart.h"
#include "app/report/figures.h"
#include "app/report/html.h"

namespace convlet::html {
namespace {

constexpr std::size_t gallery_size = 12;
constexpr std::array class_styles{"first", "second", "third"};

std::string name_of_image(const Selection& images, std::size_t place) {
  const int index = images.indices[place];
  if (!images.from->names.empty()) return images.from->names[index];
  const ImageShape shape = images.from->images.shape();
  return fmt::format("{} {}", shape.height * shape.width == 1 ? "row" : "image", index);
}

std::span<const float> truth_of(const Findings& findings, std::size_t i) {
  const std::size_t width = findings.truth.size() / findings.predictions.size();
  return findings.truth.subspan(i * width, width);
}

/// In the units that the network learns in, or for labels as a probability.
double largest_error(const Findings& findings, std::size_t i) {
  const Prediction& prediction = findings.predictions[i];
  double largest = 0;
  for (std::size_t c = 0; const float value : truth_of(findings, i)) {
    largest = std::max(largest, prediction.estimates.empty()
                                    ? std::abs(value - prediction.probabilities[c])
                                    : std::abs(value - prediction.estimates[c].mean) /
                                          findings.model.target_scale.deviation[c]);
    ++c;
  }
  return largest;
}

/// What the model says, and what is true.
std::string captions(const Findings& findings, std::size_t i) {
  const Prediction& prediction = findings.predictions[i];
  if (!findings.truth.empty()) {
    const std::string truth = targets_text(findings.model, truth_of(findings, i));
    return fmt::format(
        "<span class='right long' title='{0}'><b>{0}</b></span><span title='{1}'>is {1}</span>",
        escape(prediction_text(findings.model, prediction)),
        truth.empty() ? "none" : escape(truth));
  }
  const std::vector<std::string>& classes = findings.model.classes.names;
  return fmt::format(
      "<span class='{0}' title='{1}'><b>{1}</b> {2}</span><span title='{3}'>is {3}</span>",
      prediction.class_index == findings.labels[i] ? "right" : "wrong",
      escape(classes[prediction.class_index]), percent(prediction.confidence, 0),
      escape(classes[findings.labels[i]]));
}

std::string row_table(const Findings& findings, std::span<const std::size_t> places) {
  const ModelState& model = findings.model;
  std::vector<std::vector<std::string>> rows{{"counted from 0", "predicted", "true"}};
  for (const std::size_t i : places.first(std::min(places.size(), gallery_size))) {
    const Prediction& one = findings.predictions[i];
    const bool has_class = findings.truth.empty();
    rows.push_back({name_of_image(findings.images, i),
                    has_class
                        ? model.classes.names[one.class_index] + " " + percent(one.confidence, 0)
                        : prediction_text(model, one),
                    has_class ? model.classes.names[findings.labels[i]]
                              : targets_text(model, truth_of(findings, i))});
  }
  return table(rows);
}

/// With `maps`, one for each place, those lie over the images.
std::string gallery(const Findings& findings, std::span<const std::size_t> places,
                    const Tensor* maps = nullptr) {
  if (findings.model.is_table()) return row_table(findings, places);
  std::string cells;
  for (std::size_t number = 0;
       const std::size_t i : places.first(std::min(places.size(), gallery_size))) {
    const std::string name = name_of_image(findings.images, i);
    const Picture picture = thumbnail(findings.images.from->images, findings.images.indices[i]);
    cells +=
        fmt::format("<li>{}{}{}</li>\n",
                    image(maps != nullptr ? with_heat(picture, *maps, number++) : picture, name),
                    captions(findings, i), file_name(name));
  }
  return fmt::format("<ol class='gallery'>{}</ol>", cells);
}

/// The surest first.
std::vector<std::size_t> worst_mistakes(const Findings& findings) {
  std::vector<std::size_t> places = most_uncertain(findings.predictions, Measure::confidence);
  std::erase_if(places, [&](std::size_t i) {
    return findings.predictions[i].class_index == findings.labels[i];
  });
  std::ranges::reverse(places);
  places.resize(std::min(places.size(), gallery_size));
  return places;
}

/// The label, and the classes that come closest to winning at any angle.
std::vector<int> classes_to_show(const Rotation& rotation) {
  std::vector<int> classes(rotation.result.predictions[0].probabilities.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater{}, [&](int c) {
    float peak = c == rotation.label ? 2 : 0;
    for (const Prediction& prediction : rotation.result.predictions)
      peak = std::max(peak, prediction.probabilities[c]);
    return peak;
  });
  classes.resize(std::min(classes.size(), class_styles.size()));
  return classes;
}

/// For one angle: a column of dots for each class shown, from probability 0 up to 1.
std::string scatter(const Rotation& rotation, int angle, std::span<const int> shown) {
  const Tensor& samples = rotation.result.samples;
  const std::int64_t classes = samples.shape()[2];
  std::string marks = "<path class='grid' d='M0 4H72M0 54H72M0 104H72'/>";
  for (std::size_t column = 0; column < shown.size(); ++column) {
    marks += fmt::format("<g class='{}'>", class_styles[column]);
    for (int pass = 0; pass < samples.shape()[0]; ++pass) {
      const float p = samples.values()[(pass * Rotation::angles + angle) * classes + shown[column]];
      const double spread = std::fmod(pass * std::numbers::phi + 0.5, 1) - 0.5;  // evenly
      marks += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='1.7'/>",
                           72.0 * (column + 1) / (shown.size() + 1) + 12 * spread, 104 - 100 * p);
    }
    marks += "</g>";
  }
  return fmt::format(
      "<svg viewBox='0 0 72 108' role='img' aria-label='the probabilities in each pass'>{}</svg>",
      marks);
}

}  // namespace

std::string most_uncertain_gallery(const Findings& findings) {
  const Measure measure = findings.evaluation.metrics.regression    ? Measure::standard_deviation
                          : findings.evaluation.sampling.passes > 1 ? Measure::mutual_information
                                                                    : Measure::entropy;
  return figure("Most uncertain", gallery(findings, most_uncertain(findings.predictions, measure)),
                fmt::format("The samples with the most {}, each with the model's answer and then "
                            "the true one. More like these would teach it the most.",
                            measure_name(measure)),
                "half");
}

std::string largest_errors_gallery(const Findings& findings) {
  std::vector<std::size_t> places(findings.predictions.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, std::greater{},
                           [&](std::size_t i) { return largest_error(findings, i); });
  return figure("Largest errors", gallery(findings, places),
                "Check whether what is given as true is right.", "half");
}

std::string confidently_wrong_gallery(const Findings& findings) {
  const std::vector<std::size_t> places = worst_mistakes(findings);
  return figure("Confidently wrong", gallery(findings, places),
                places.empty() ? "The model got every image right."
                               : "The mistakes that the model was surest of, which its uncertainty "
                                 "would not have caught. Check whether their labels are right.",
                "half");
}

std::string heat_gallery(const Findings& findings, Sampler& sampler) {
  const std::vector<std::size_t> places = worst_mistakes(findings);
  Heatmaps found{{}, last_spatial_layer(findings.model)};
  if (places.empty() || found.layer.empty()) return {};
  Selection mistakes{findings.images.from};
  for (const std::size_t i : places) {
    mistakes.indices.push_back(findings.images.indices[i]);
    found.classes.push_back(findings.predictions[i].class_index);
  }
  activation_maps(findings.model, mistakes.feed(), {}, sampler.runner().lend_device(), found);
  return figure("Where it looked", gallery(findings, places, &found.maps),
                "HiResCAM heat maps of the same mistakes: yellow is what spoke most for the wrong "
                "answer. If that is the background, the model has learnt a shortcut.",
                "whole");
}

std::string rotation_scatter(const Findings& findings, const Rotation& rotation) {
  const std::vector<std::string>& classes = findings.model.classes.names;
  const std::vector<int> shown = classes_to_show(rotation);
  std::string legend;
  for (std::size_t i = 0; i < shown.size(); ++i)
    legend += legend_entry(class_styles[i], escape(classes[shown[i]]) + (i == 0 ? " (label)" : ""));

  std::string cells;
  for (int angle = 0; angle < Rotation::angles; ++angle) {
    const int degrees = angle * Rotation::degrees_apart;
    cells +=
        fmt::format("<li>{}{}<span>{}°</span></li>\n", scatter(rotation, angle, shown),
                    image(rotation.images, angle,
                          fmt::format("{}, turned by {}°",
                                      name_of_image(findings.images, rotation.place), degrees)),
                    degrees);
  }
  const int passes = rotation.result.sampling.passes;
  return figure(
      "One image, turned",
      fmt::format("<p class='legend'>{}</p><ol class='turns'>{}</ol>", legend, cells),
      passes > 1
          ? fmt::format("Each dot is a class's probability in one of {} passes, from 0 at the "
                        "bottom to 1 at the top. Where the dots spread out, the model knows that "
                        "it does not know; where a wrong class gathers at the top, it is fooled.",
                        passes)
          : "Each dot is a class's probability, from 0 at the bottom to 1 at the top. With only "
            "one pass, there is no spread to show doubt.",
      "whole");
}

}  // namespace convlet::html
