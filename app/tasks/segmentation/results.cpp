#include "app/tasks/results.h"

#include <fmt/core.h>

#include "app/record/output_formats.h"
#include "app/tasks/segmentation/segmentation.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

PredictionColumns mask_columns(const OutputNames& names, const ColumnChoice& choice) {
  PredictionColumns columns{
      {.name = "height", .other = [](const Prediction& one) { return one.mask.height; }},
      {.name = "width", .other = [](const Prediction& one) { return one.mask.width; }},
      {"confidence", &Prediction::confidence},
      {"entropy", &Prediction::entropy}};
  if (choice.has_passes) columns.push_back({"mutual_information", &Prediction::mutual_information});
  const auto add_areas = [&](const char* key, const char* attribute, double Area::*field) {
    for (std::size_t c = 0; c < names.size(); ++c)
      columns.push_back({fmt::format("{}_{}", key, names[c]),
                         [c, field](const Prediction& one) { return one.mask.areas[c].*field; },
                         attribute, true});
  };
  add_areas("area", "areas", &Area::pixels);
  if (choice.has_passes) add_areas("area_std", "area_stds", &Area::standard_deviation);
  if (choice.mask_file)
    columns.push_back({.name = "mask",
                       .attribute = "mask_files",
                       .other = [](const Prediction& one) { return one.mask.file; }});
  return columns;
}

Record mask_details(const Assessment& found, const OutputNames& names) {
  const SegmentationMetrics& all = found.segmentation.value();
  std::vector<Record> rows;
  for (const PixelClassMetrics& one : all.classes) {
    const std::string& name = names[rows.size()];
    rows.push_back({"ClassMetrics",
                    {{"class", name, "class", printable(name, 24)},
                     {"pixels", one.pixels, "pixels", with_commas(one.pixels)},
                     Metric{"iou", "IoU", one.iou},
                     Metric{"dice", "Dice", one.dice},
                     Metric{"precision", "precision", one.precision, true},
                     Metric{"recall", "recall", one.recall, true}}});
  }
  Record details({{"nll", found.nll}, {"ece", found.ece}, {"error_auroc", all.error_auroc}});
  details.text =
      table_of(rows) +
      fmt::format(
          "\nfor a pixel, NLL {} and ECE {}; entropy finds the wrong pixels with an AUROC of {}\n",
          format_metric(found.nll), format_metric(found.ece), format_metric(all.error_auroc));
  return details.add_rows("per_class", "per_class", std::move(rows));
}

Record mask_calibration(const CalibrateResult& result, const OutputNames& /*names*/,
                        const std::string& samples) {
  Record record({{"temperature_images", result.temperature_images},
                 {"nll_before", result.before.nll},
                 {"nll_after", result.after.nll}});
  record.text = fmt::format(
      "on the {} {} that it was fitted to, loss goes from {:.4f} to {:.4f} and ECE from {:.4f} to "
      "{:.4f}\n",
      with_commas(result.temperature_images), samples, result.before.nll, result.after.nll,
      result.before.ece, result.after.ece);
  return record;
}

Record mask_rules(const Calibration& fitted, const OutputNames& /*names*/) {
  Record record({{"temperature", fitted.temperature}});
  record.text = fmt::format(
      "for calibrated confidence and entropy, the temperature is {:.3f}, which changes no mask\n",
      fitted.temperature);
  return record;
}

}  // namespace

const TaskResults& segmentation_results() {
  static const TaskResults results{
      .output_noun = "class",
      .outputs_noun = "classes",
      .score = {"pixel_accuracy", "pixel accuracy", 0, true},
      .missing_measures = {Measure::standard_deviation, Measure::variation_ratio, Measure::distance,
                           Measure::epistemic_std},
      .predicted_classes = nullptr,
      .columns = mask_columns,
      .details = mask_details,
      .calibration = mask_calibration,
      .rules = mask_rules};
  return results;
}

}  // namespace convlet
