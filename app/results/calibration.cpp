#include <fmt/core.h>

#include "app/record/output_formats.h"
#include "app/results/results.h"
#include "app/samples/labels.h"
#include "app/tasks/registry.h"
#include "app/tasks/results.h"
#include "runtime/system/text.h"

namespace convlet {

Record record_of(const Calibration& calibration, const Model& model) {
  Record record("Calibration", {{"mc_samples", calibration.mc_samples}});
  if (!target_format(model.objective()).is_mask) record.add({{"coverage", calibration.coverage}});
  // Every task's calibration has these attributes. The fields below replace some of them.
  record.add_python({{"temperature", calibration.temperature},
                     {"threshold", calibration.threshold},
                     {"thresholds", calibration.thresholds},
                     {"widths", calibration.widths}});
  const Record rules = results_of(model.objective()).rules(calibration, output_names(model));
  record.add(rules.fields).text = rules.text;
  if (const auto& rule = calibration.referral)
    record.add({{"max_error", rule->max_error}, {"answered", rule->answered}});
  return record;
}

Record record_of(const CalibrateResult& result, const Model& model) {
  const std::string samples = samples_in(model.data_spec().table);
  const std::string source = (result.out_of_fold             ? "out-of-fold"
                              : result.split == Split::train ? "unseen"
                                                             : name_of(result.split)) +
                             (" " + samples);
  const std::size_t images = result.temperature_images + result.threshold_images;
  const Record measured =
      results_of(model.objective()).calibration(result, output_names(model), source);
  const Record rules = record_of(result.calibration, model);
  Record record = record_on(result.device, "CalibrationResult",
                            {{"split", name_of(result.split)},
                             {"images", images},
                             {"left_out", result.left_out},
                             {"out_of_fold", result.out_of_fold},
                             {"threshold_images", result.threshold_images}});
  record.add(measured.fields).add(rules.fields);
  record.add_python({{"temperature_images", result.temperature_images}});
  for (const auto& [key, found] : {std::pair{"before", &result.before},
                                   {"after", &result.after},
                                   {"with_rules", &result.with_rules}}) {
    record.add_json({{key, Record(fields_of(found->headline))}});
    record.add_python({{key, deferred_assessment(*found, model)}});
  }

  record.text = measured.text + rules.text;
  std::vector<Metric> decisions = result.with_rules.headline;
  std::erase_if(decisions, [](const Metric& one) {
    return !is_one_of(one.key, {"sensitivity", "specificity", "error_when_answered"});
  });
  if (!decisions.empty())
    record.text += fmt::format("on the same {} {}: {}\n", with_commas(images), source,
                               format_metrics(decisions));
  if (result.left_out > 0)
    record.text += fmt::format(
        "{} {} are left out, since the model was trained on them or on their duplicates or "
        "groups\n",
        with_commas(result.left_out), samples);
  if (const int passes = result.calibration.mc_samples; passes > 0)
    record.text += fmt::format(
        "the calibration is for {} passes, which are now the model's default\n", passes);
  return record;
}

}  // namespace convlet
