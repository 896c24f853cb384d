#include "app/analysis/methods.h"

#include "app/tasks/fitting.h"
#include "app/tasks/inference.h"

namespace convlet {
namespace {

void assess_method(MethodRun& run, const Sampler& sampler, int mc_samples) {
  const Task& task = sampler.model().task();
  run.metrics = run.assessor->finish();
  if (run.uncalibrated) run.uncalibrated->finish();
  run.metrics.target_coverage =
      task.calibration.target_coverage(sampler.calibration_for(mc_samples));
  if (run.unfamiliar.empty()) return;
  std::vector<Measure> measures = task.inference.measures(sampler.sampling(mc_samples).passes);
  if (sampler.options().unknown) measures.push_back(Measure::distance);
  for (const Measure measure : measures)
    run.metrics.ood[measure] = separation(run.assessor->predictions(), run.unfamiliar, measure);
}

/// Adds the sampler's single pass and any MC dropout to the front of `methods`.
PredictResult add_methods(Sampler& sampler, const Selection& images, const Answers& answers,
                          const SampleFeed& ood, const std::function<void(const Prediction&)>& look,
                          std::deque<MethodRun>& methods) {
  const auto add = [&](int mc_samples) -> MethodRun& {
    const Calibration* calibration = sampler.calibration_for(mc_samples);
    const char* name = sampler.members() > 1
                           ? (mc_samples > 0 ? "ensemble with MC dropout" : "ensemble")
                           : (mc_samples > 0 ? "MC dropout" : "single pass");
    return methods.emplace_front(
        MethodRun{{name, {}, calibration != nullptr}, sampler.make_assessor(answers, calibration)});
  };
  MethodRun& asked = add(sampler.mc_samples());
  MethodRun* single = sampler.mc_samples() > 0 ? &add(0) : nullptr;

  Sampler::Job job = sampler.start([&](Prediction&& one) {
    if (look) look(one);
    asked.assessor->add(std::move(one));
  });
  if (single != nullptr)
    job.add_single_pass([&](Prediction&& one) { single->assessor->add(std::move(one)); });
  if (MethodRun* run = single != nullptr && single->calibrated ? single : &asked;
      run->calibrated && (single != nullptr || sampler.members() > 1)) {
    run->uncalibrated = sampler.make_assessor(answers, nullptr);
    job.add_uncalibrated([run](Prediction&& one) { run->uncalibrated->add(std::move(one)); });
  }
  job.add(images.feed(), {}, {}, answers.values);
  PredictResult result = sampler.finish(job);

  const auto keep_in = [&](MethodRun& run) {
    run.unfamiliar.reserve(ood.count);
    return [&run](Prediction&& one) { run.unfamiliar.push_back(without_lists(std::move(one))); };
  };
  Sampler::Job unfamiliar(sampler, sampler.mc_samples(), false, keep_in(asked));
  if (single != nullptr) unfamiliar.add_single_pass(keep_in(*single));
  unfamiliar.add(ood);

  assess_method(asked, sampler, sampler.mc_samples());
  if (single != nullptr) assess_method(*single, sampler, 0);
  return result;
}

}  // namespace

MethodRuns::MethodRuns(Sampler& sampler, const Selection& images, const Answers& answers,
                       const SampleFeed& ood, bool for_report,
                       const std::function<void(const Prediction&)>& look)
    : result(add_methods(sampler, images, answers, ood, look, methods)) {
  if (sampler.members() == 1) return;
  sampler.runner().lend_device();
  PredictOptions options = sampler.options();
  options.unknown = false;
  if (options.mc_samples == 0 && for_report && sampler.has_dropout())
    options.mc_samples = usual_mc_samples;
  Sampler first = Sampler::of_first(sampler.model(), options);
  add_methods(first, images, answers, Feed{}, {}, methods);
}

}  // namespace convlet
