// The report's tables and pictures for masks.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/record/output_formats.h"
#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/samples/mask_encoding.h"
#include "app/tasks/output.h"
#include "app/tasks/segmentation/metrics.h"
#include "app/tasks/segmentation/segmentation.h"

namespace convlet::html {
namespace {

std::string class_table(const Findings& findings) {
  const SegmentationMetrics& all = findings.evaluation.metrics.segmentation.value();
  std::vector<std::vector<std::string>> rows{
      {"class", "pixels", "IoU", "Dice", "precision", "recall"}};
  for (auto name = findings.model.targets.names.begin(); const PixelClassMetrics& one : all.classes)
    rows.push_back({*name++, with_commas(one.pixels), format_metric(one.iou),
                    format_metric(one.dice), percent(one.precision, 1), percent(one.recall, 1)});
  return figure("Classes", table(rows),
                fmt::format("Over all the pixels. Entropy finds the wrong pixels with an AUROC of "
                            "{}, where 1 is perfect and 0.5 is a coin toss.",
                            format_metric(all.error_auroc)),
                "half");
}

constexpr int shown_side = 384;

std::string four_pictures(const Findings& findings, Sampler& sampler, int place) {
  const SampleFeed feed = findings.images.feed();
  Picture whole = feed.whole(place);
  Picture classes = Picture::black({1, whole.shape.height, whole.shape.width}), entropy = classes;
  predict_tiles(sampler, whole, sampler.mc_samples(), [&](const Tile& tile) {
    tile.for_each_pixel(whole.shape.width, [&](std::size_t i, std::size_t in_image) {
      classes.pixels[in_image] = tile.classes[i];
    });
    draw_uncertainty(tile, PixelMeasure::entropy, entropy);
  });
  const Picture shown = thumbnail(displayable(std::move(whole)), shown_side);
  const auto coloured = [&](Picture mask) {
    return coloured_mask(std::move(mask), shown.shape.height, shown.shape.width,
                         findings.model.preparation.masks);
  };
  const std::string name = name_of_image(findings.images, place);
  return fmt::format("<p><b>{}</b> · mean IoU {}</p>{}{}{}{}\n", escape(name),
                     format_metric(findings.predictions[place].mask.scores->mean_iou()),
                     image(shown, name), image(coloured(feed.mask(place)), "truth"),
                     image(coloured(std::move(classes)), "prediction"),
                     image(thumbnail(std::move(entropy), shown_side), "entropy"));
}

std::string worst_masks(const Findings& findings, Sampler& sampler) {
  const auto iou_of = [&](int place) {
    return findings.predictions[place].mask.scores->mean_iou();
  };
  std::vector<int> places(findings.predictions.size());
  std::iota(places.begin(), places.end(), 0);
  std::erase_if(places, [&](int place) { return std::isnan(iou_of(place)); });
  std::ranges::stable_sort(places, {}, iou_of);
  places.resize(std::min(places.size(), gallery_size));

  std::string legend, cells = "<b>image</b><b>truth</b><b>prediction</b><b>uncertainty</b>\n";
  for (int c = 0; const std::string& name : findings.model.targets.names)
    legend += fmt::format("<span><i style='--colour:#{:02x}'></i>{}</span>",
                          fmt::join(class_colour(c++, findings.model.preparation.masks), ""),
                          escape(name));
  for (const int place : places) cells += four_pictures(findings, sampler, place);
  return figure(
      "The worst masks",
      fmt::format("<div class='legend'>{}</div><div class='masks'>{}</div>", legend, cells),
      "The lowest mean IoU comes first. The uncertainty is each pixel's entropy: black is "
      "sure, and white is a guess among all the classes. In the truth, ignored pixels are grey.",
      "whole");
}

/// "road 40%|sky 60%"
std::string shares_text(const std::vector<std::string>& names, const auto& share_of) {
  std::vector<std::string> parts;
  for (std::size_t c = 0; c < names.size(); ++c)
    if (share_of(c) > 0) parts.push_back(fmt::format("{} {:.3g}%", names[c], 100 * share_of(c)));
  return fmt::format("{}", fmt::join(parts, "|"));
}

struct MaskReport final : TaskReport {
  std::string answer_text(const std::vector<std::string>& names, const Answers& answers,
                          std::size_t sample) const override {
    return shares_text(names, [&](std::size_t c) { return answers.row(sample, names.size())[c]; });
  }

  std::string prediction_text(const std::vector<std::string>& names,
                              const Prediction& prediction) const override {
    const PredictedMask& mask = prediction.mask;
    return shares_text(
        names, [&](std::size_t c) { return mask.areas[c].pixels / mask.height / mask.width; });
  }

  std::string figures(const Findings& findings, Sampler& sampler) const override {
    return class_table(findings) + reliability_diagram(findings, "pixels") +
           worst_masks(findings, sampler) + training_curves(findings.model);
  }
  const char* error_name() const override { return "pixel error"; }
};

}  // namespace
}  // namespace convlet::html

const convlet::TaskReport& convlet::segmentation_report = html::MaskReport();
