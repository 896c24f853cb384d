#include <fmt/format.h>
#include <fmt/ranges.h>

#include "data/inputs.h"
#include "model/inference/metrics.h"
#include "model/inference/report/report.h"
#include "model/inference/sampler.h"
#include "model/inference/splits.h"

namespace convlet {
namespace {

Assessment assess_all(const PredictResult& familiar, std::span<const int> labels,
                      const PredictResult& unfamiliar) {
  Assessment result = assess(familiar.predictions, labels);
  if (familiar.sampling.calibrated) result.sets = set_metrics(familiar.predictions, labels);
  if (unfamiliar.predictions.empty()) return result;

  std::vector measures{Measure::confidence, Measure::entropy};
  if (familiar.sampling.passes > 1)
    measures.insert(measures.end(), {Measure::standard_deviation, Measure::mutual_information,
                                     Measure::variation_ratio});
  for (const Measure measure : measures)
    result.ood[measure] = separation(familiar.predictions, unfamiliar.predictions, measure);
  return result;
}

}  // namespace

Evaluation Model::evaluate(const Dataset& data, const PredictOptions& options,
                           const EvaluateOptions& extras) const {
  // All that is noted goes into the report too, whose reader may never see a terminal.
  std::vector<std::string> warnings;
  PredictOptions noting = options;
  noting.on_warning = [&](const std::string& warning) {
    warnings.push_back(warning);
    warn(options, warning);
  };
  const Split split = options.split.value_or(split_to_judge_on(data));
  const Selection images = select(*this, data, options.split);
  const std::vector<int> labels = labels_for(*this, data, images);
  const NamedImages ood =
      extras.ood.empty() ? NamedImages{Images(shape()), {}}
                         : read_inputs(extras.ood, input_options(*this, options), std::nullopt);
  if (const Background found = usual_background(images.from->images),
      usual = impl_->preparation.background;
      found != usual && found != Background::mixed && usual != Background::mixed)
    warn(noting, polarity_warning(*this, describe(data, split) + " is", options));
  Sampler sampler(*this, noting);

  PredictResult familiar = sampler.predict(Feed::of(images));
  const PredictResult unfamiliar = sampler.run(Feed::of(ood.images), options.mc_samples);
  Evaluation result{familiar.device, split, labels.size()};
  result.metrics = result.single_pass = assess_all(familiar, labels, unfamiliar);
  result.sampling = familiar.sampling;
  result.ood_images = unfamiliar.predictions.size();
  result.needs_mc_dropout = needs_mc_dropout();
  result.samples = std::move(familiar.samples);

  PredictResult single;
  if (options.mc_samples > 0) {
    single = sampler.run(Feed::of(images), 0);
    result.single_pass = assess_all(single, labels, sampler.run(Feed::of(ood.images), 0));
    if (clearly_more_accurate(familiar.predictions, single.predictions, labels))
      result.needs_mc_dropout = true;
  }

  const auto warn_if_seen = [&](const Fingerprints& seen, const char* how) {
    if (seen.match_any(images))
      warn(noting, fmt::format("{} was {} on images in {}, so these figures flatter it",
                               impl_->name, how, describe(data, split)));
  };
  if (options.split != Split::train) warn_if_seen(impl_->trained_on, "trained");
  if (result.sampling.calibrated) warn_if_seen(impl_->calibrated_on, "calibrated");

  if (extras.report)
    result.report = write_report({.model = *this,
                                  .evaluation = result,
                                  .data_name = describe(data, split),
                                  .images = images,
                                  .labels = labels,
                                  .predictions = familiar.predictions,
                                  .single_pass = single.predictions,
                                  .ood_name = fmt::format("{}", fmt::join(extras.ood, ", ")),
                                  .unfamiliar = unfamiliar.predictions,
                                  .warnings = warnings},
                                 sampler);
  return result;
}

}  // namespace convlet
