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
  const ValueRange range = ValueRange::of(images);
  const std::size_t count = images.indices.size();
  LoadProgress progress{"predicting corrupted images", 0,
                        count * corruptions.size() * corruptions[0].strengths.size()};
  std::vector<ShiftResult> results;
  for (const Corruption& corruption : corruptions) {
    results.push_back({corruption.kind, 0, with_entropy(clean_metrics, clean)});
    for (const double strength : corruption.strengths) {
      const std::unique_ptr<Assessor> assessor = sampler.model().task().make_assessor(
          answers, sampler.calibration_for(sampler.mc_samples()));
      sampler.run(
          corrupted(images, corruption, {strength, range, options.seed}), sampler.mc_samples(),
          false, [&](Prediction&& one) { assessor->add(std::move(one)); }, answers.values);
      results.push_back(
          {corruption.kind, strength, with_entropy(assessor->finish().headline, *assessor)});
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
  std::vector<std::string> noticed, unnoticed;
  for (std::size_t last = 0, first = 0; last < results.size(); ++last) {
    if (results[last].strength == 0) first = last;
    if (last + 1 < results.size() && results[last + 1].strength > 0) continue;
    const std::vector<Metric>&clean = results[first].metrics, &strongest = results[last].metrics;
    const auto [low, high] = clean[0].interval.value_or(std::pair(clean[0].value, clean[0].value));
    if (strongest[0].value >= low && strongest[0].value <= high) continue;
    const bool rises = strongest.back().value > clean.back().value + least_rise;
    (rises ? noticed : unnoticed).push_back(results[last].kind);
  }
  const std::string& title = results[0].metrics[0].title;
  if (noticed.empty() && unnoticed.empty())
    return fmt::format("The {} stays within its interval under every shift.", title);
  std::vector<std::string> sentences;
  if (!noticed.empty())
    sentences.push_back(fmt::format("Under {}, the {} changes and the entropy rises with it.",
                                    fmt::join(noticed, ", "), title));
  if (!unnoticed.empty())
    sentences.push_back(fmt::format(
        "Under {}, the {} changes but the entropy does not rise, so the model gives no warning.",
        fmt::join(unnoticed, ", "), title));
  return fmt::format("{}", fmt::join(sentences, " "));
}

}  // namespace convlet
