#include "app/tasks/classification/galleries.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "app/inference/activation_maps.h"
#include "app/report/chart.h"
#include "app/report/html.h"
#include "runtime/graph/random.h"

namespace convlet::html {
namespace {

struct Rotation {
  static constexpr int angles = 12;
  static constexpr int degrees_apart = 15;

  int label = 0;
  Images images{};         // one for each angle
  PredictResult result{};  // with its samples
  std::size_t place = 0;   // of the image, among those that were evaluated
};

constexpr std::array class_styles{"first", "second", "third"};
constexpr int most_candidates = 10;
constexpr int most_scrambled = 500;
/// To limit its cost, the report makes about one rotated and one scrambled image for this many
/// evaluated images.
constexpr int evaluated_for_each_extra = 12;
constexpr std::size_t most_bytes = 1 << 20;  // more of them go to a scratch file
constexpr int most_passes = 50;              // more dots than this hide each other

/// For each label, the place of the image that is most surely classed right.
std::map<int, int> best_of_each_class(std::span<const int> labels,
                                      std::span<const Prediction> predictions) {
  const auto sureness = [&](int i) {
    return predictions[i].confidence * (predictions[i].class_index == labels[i] ? 1 : -1);
  };
  std::map<int, int> best;
  for (int i = 0; i < std::ssize(labels); ++i) {
    int& place = best.try_emplace(labels[i], i).first->second;
    if (sureness(i) > sureness(place)) place = i;
  }
  const int candidates =
      std::clamp(static_cast<int>(labels.size()) / evaluated_for_each_extra / Rotation::angles, 1,
                 most_candidates);
  while (std::ssize(best) > candidates) best.erase(std::prev(best.end()));
  return best;
}

double probability_kept(const Rotation& rotation) {
  double sum = 0;
  for (const Prediction& prediction : rotation.result.predictions)
    sum += prediction.probabilities[rotation.label];
  return sum;
}

/// Rotates a confidently classified image of each of the first classes, and keeps the one whose
/// label loses the most probability. A round digit such as 0 would show no change.
Rotation rotate_one(Sampler& sampler, int mc_samples, const Selection& images,
                    std::span<const int> labels, std::span<const Prediction> predictions) {
  const int passes =
      mc_samples == 0 && sampler.has_dropout() ? most_passes : std::min(mc_samples, most_passes);
  std::optional<Rotation> worst;
  for (const auto& [label, place] : best_of_each_class(labels, predictions)) {
    Images turned(images.from->images.shape(), SIZE_MAX, images.from->images.dtype());
    const Pixels upright = images.from->images[images.indices[place]];
    Pixels pixels(upright.size());
    for (int i = 0; i < Rotation::angles; ++i) {
      warp(upright, turned.shape(), {.degrees = 1.0 * i * Rotation::degrees_apart}, pixels,
           turned.dtype());
      turned.append(pixels);
    }
    PredictResult result = sampler.run(Feed::of(turned), passes, true);
    Rotation candidate{label, std::move(turned), std::move(result),
                       static_cast<std::size_t>(place)};
    if (!worst || probability_kept(candidate) < probability_kept(*worst))
      worst = std::move(candidate);
  }
  return std::move(worst).value_or(Rotation{});
}

/// The mistakes, the most confident first.
std::vector<std::size_t> worst_mistakes(const Findings& findings) {
  std::vector<std::size_t> places = most_uncertain(findings.predictions, Measure::confidence);
  std::erase_if(places, [&](std::size_t i) {
    return findings.predictions[i].class_index == findings.answers.labels[i];
  });
  std::ranges::reverse(places);
  places.resize(std::min(places.size(), gallery_size));
  return places;
}

/// The label, and the classes that come closest to winning at any angle.
std::vector<int> classes_to_plot(const Rotation& rotation) {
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

Caption class_caption(const Findings& findings, std::size_t place) {
  const Prediction& prediction = findings.predictions[place];
  return {prediction.class_index == findings.answers.labels[place] ? "right" : "wrong",
          " " + percent(prediction.confidence, 0) + (prediction.abstain ? ", referred" : "")};
}

std::string confidently_wrong_gallery(const Findings& findings) {
  const std::vector<std::size_t> places = worst_mistakes(findings);
  return figure("Confidently wrong", gallery(findings, places, class_caption),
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
    found.predictions.push_back(findings.predictions[i]);
    found.classes.push_back(findings.predictions[i].class_index);
  }
  activation_maps(findings.model, mistakes.feed(), {}, sampler.runner().lend_device(), found);
  return figure(
      "Where it looked",
      "<p class='legend'><span>no evidence<i class='heat'></i>most evidence</span></p>" +
          gallery(findings, places, class_caption, &found.maps),
      fmt::format(
          "HiResCAM heat maps of the same mistakes, at the layer <code>{}</code>. Each shows "
          "the evidence for the wrong answer in bold below it, on a scale of its own. If that "
          "lies in the background, the model has learnt a shortcut. Click a picture to enlarge it.",
          escape(found.layer)),
      "whole");
}

std::string rotation_figure(const Findings& findings, Sampler& sampler) {
  const Rotation rotation =
      rotate_one(sampler, findings.evaluation.sampling.mc_samples, findings.images,
                 findings.answers.labels, findings.predictions);
  const std::vector<std::string>& classes = findings.model.targets.names;
  const std::vector<int> shown = classes_to_plot(rotation);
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

Images scramble_some(const Selection& images) {
  const Images& from = images.from->images;
  const std::size_t pixel_bytes = bytes_of(from.dtype()) * from.shape().channels;
  std::vector<int> order(from.image_bytes() / pixel_bytes);
  std::iota(order.begin(), order.end(), 0);
  RandomStream random(0, RandomStream::Purpose::shuffle, 0);

  Images scrambled(from.shape(), most_bytes, from.dtype());
  const int count = std::min(images.size(), std::clamp(images.size() / evaluated_for_each_extra,
                                                       Rotation::angles, most_scrambled));
  for (std::int64_t i = 0; i < count; ++i) {
    random.shuffle(order);
    const Pixels image = from[images.indices[i * images.size() / count]];
    Pixels pixels;
    for (const int pixel : order)
      std::copy_n(&image[pixel * pixel_bytes], pixel_bytes, std::back_inserter(pixels));
    scrambled.append(pixels);
  }
  return scrambled;
}

}  // namespace convlet::html
