#include "app/analysis/shift.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "app/samples/corruption.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

std::vector<Metric> with_entropy(std::vector<Metric> metrics, const Assessor& assessor) {
  double sum = 0;
  for (const Prediction& one : assessor.predictions()) sum += one.entropy;
  metrics.push_back({"entropy", "entropy", sum / assessor.predictions().size()});
  return metrics;
}

/// Corrupts each batch as it is needed. It keeps a reference to the images.
Feed corrupted(const Selection& images, const Corruption& corruption, CorruptionSettings settings) {
  Feed feed = images.feed();
  feed.write = [&images, corruption, settings](Memory& memory, int first, int count) mutable {
    const Images& all = images.from->images;
    Pixels batch;
    for (int i = 0; i < count; ++i) {
      settings.image = images.indices[first + i];
      Picture picture{all.shape(), all[settings.image], all.dtype()};
      corruption.apply(picture, settings);
      batch.insert(batch.end(), picture.pixels.begin(), picture.pixels.end());
    }
    write_samples(memory, Region::images, batch);
  };
  return feed;
}

}  // namespace

std::vector<ShiftResult> evaluate_under_shift(Sampler& sampler, const Selection& images,
                                              const Answers& answers, const Assessor& clean,
                                              const std::vector<Metric>& clean_metrics) {
  const PredictOptions& options = sampler.options();
  const Calibration* calibration = sampler.calibration_for(sampler.mc_samples());
  const ValueRange range = ValueRange::of(images);
  const std::size_t count = images.indices.size();
  LoadProgress progress{"predicting corrupted images", 0,
                        count * corruptions.size() * corruptions[0].strengths.size()};
  const Statistic::Better better = clean.headline(std::vector(count, 1))[0].better;
  const auto [low, high] =
      clean_metrics[0].interval.value_or(std::pair(clean_metrics[0].value, clean_metrics[0].value));
  std::vector<ShiftResult> results;
  for (const Corruption& corruption : corruptions) {
    results.push_back({corruption.kind, 0, with_entropy(clean_metrics, clean)});
    for (const double strength : corruption.strengths) {
      const std::unique_ptr<Assessor> assessor = sampler.make_assessor(answers, calibration);
      sampler.run(
          corrupted(images, corruption, {strength, range, options.seed}), sampler.mc_samples(),
          false, [&](Prediction&& one) { assessor->add(std::move(one)); }, answers.values);
      results.push_back(
          {corruption.kind, strength, with_entropy(assessor->finish().headline, *assessor)});
      const double value = results.back().metrics[0].value;
      results.back().is_worse = better == Statistic::Better::higher ? value < low : value > high;
      const Metric* error = find_metric(results.back().metrics, "error_when_answered");
      results.back().exceeds_max_error =
          error != nullptr && error->value > calibration->referral.value().max_error;
      progress.done += count;
      if (options.on_progress) options.on_progress(progress);
    }
  }
  return results;
}

std::vector<Metric> shown_metrics(const ShiftResult& result) {
  std::vector<Metric> shown{result.metrics[0]};
  for (const Metric& one : result.metrics)
    if (is_one_of(one.key, {"ece", "coverage", "sensitivity", "specificity", "answered",
                            "error_when_answered", "entropy"}))
      shown.push_back(one);
  return shown;
}

std::string shift_verdict(std::span<const ShiftResult> results) {
  constexpr double least_rise = 0.05;  // in nats
  const double clean_entropy = results[0].metrics.back().value;
  std::vector<std::string> noticed, unnoticed, over_bound;
  for (const Corruption& corruption : corruptions) {
    if (std::ranges::any_of(results, [&](const ShiftResult& one) {
          return one.exceeds_max_error && one.kind == corruption.kind;
        }))
      over_bound.emplace_back(corruption.kind);
    const ShiftResult* strongest = nullptr;  // of those that are worse
    for (const ShiftResult& one : results)
      if (one.is_worse && one.kind == corruption.kind) strongest = &one;
    if (strongest == nullptr) continue;
    const bool rises = strongest->metrics.back().value > clean_entropy + least_rise;
    (rises ? noticed : unnoticed).emplace_back(corruption.kind);
  }
  const std::string& title = results[0].metrics[0].title;
  std::vector<std::string> sentences;
  if (!noticed.empty())
    sentences.push_back(fmt::format("The {} gets worse, and the entropy rises, under: {}.", title,
                                    fmt::join(noticed, ", ")));
  if (!unnoticed.empty())
    sentences.push_back(fmt::format("The {} gets worse, but the model is no less sure, under: {}.",
                                    title, fmt::join(unnoticed, ", ")));
  if (!over_bound.empty())
    sentences.push_back(fmt::format("The error when answered exceeds its promised bound under: {}.",
                                    fmt::join(over_bound, ", ")));
  if (sentences.empty())
    return fmt::format("No shift makes the {} worse by more than noise.", title);
  return fmt::format("{}", fmt::join(sentences, " "));
}

}  // namespace convlet
