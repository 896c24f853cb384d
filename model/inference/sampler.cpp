#include "model/inference/sampler.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <deque>

#include "model/inference/calibration.h"
#include "model/inference/gather.h"
#include "model/inference/pass_statistics.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/machine.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

/// An ensemble's members take turns on this many images, whose sums wait for the last of them.
constexpr int images_in_a_turn = 4096;
constexpr double tolerable_standard_error = 0.05;

std::vector<const Model*> checked_members(const Model& model, const PredictOptions& options) {
  std::vector members{&model};
  for (const Model& member : options.ensemble) {
    members.push_back(&member);
    if (member.shape() != model.shape())
      fail("{} takes images of {}, but {} takes {}; train an ensemble's models on the same data",
           member.impl().name, member.shape().to_string(), model.impl().name,
           model.shape().to_string());
    const auto reads = [](const Model& one) {
      return std::pair(one.data_options().resize, one.data_options().invert);
    };
    if (reads(member) != reads(model))
      fail(
          "{} reads images in another way than {}; train an ensemble's models with the same "
          "--resize and --invert",
          member.impl().name, model.impl().name);
    if (member.classes() != model.classes())
      fail(
          "{} has other classes than {}, or has them in another order; train an ensemble's models "
          "with the same --class-names",
          member.impl().name, model.impl().name);
  }
  if (const int most = INT_MAX / static_cast<int>(members.size());
      options.mc_samples < 0 || options.mc_samples > most)
    fail("the number of MC samples must be from 0 to {}, not {}", most, options.mc_samples);
  if (options.mc_samples > 0)
    for (const Model* member : members) member->impl().require_dropout();
  return members;
}

std::optional<Calibration> calibration_to_use(const Model& model, const PredictOptions& options) {
  const std::optional<Calibration>& calibration = model.calibration();
  if (!calibration || !options.use_calibration) return std::nullopt;
  if (!options.ensemble.empty()) {
    warn(options, fmt::format("the calibration of {} does not hold for an ensemble and is not used",
                              model.impl().name));
    return std::nullopt;
  }
  if (calibration->mc_samples != options.mc_samples)
    warn(options,
         fmt::format(
             "{} was calibrated with --mc-samples {}, and this run has {}, so its confidence and "
             "prediction sets may be off; use that number, or calibrate again",
             model.impl().name, calibration->mc_samples, options.mc_samples));
  return calibration;
}

Tensor room_for_samples(std::int64_t passes, std::int64_t images, std::int64_t classes) {
  // Saving them takes as much again.
  if (const double bytes = 1.0 * sizeof(float) * passes * images * classes;
      bytes > usable_memory() / 3.0)
    fail(
        "the samples of {} passes over {} images are too many to keep in {} of memory; use fewer "
        "of either, or leave out --save-samples",
        passes, images, format_bytes(usable_memory()));
  return {{passes, images, classes}, std::vector<float>(passes * images * classes)};
}

/// Most images are easy and would hide the noise in the rest, so only the noisiest count.
double standard_error(std::span<const Prediction> predictions, int passes) {
  const std::vector<std::size_t> noisiest =
      most_uncertain(predictions, Measure::standard_deviation, (predictions.size() + 19) / 20);
  double sum = 0;
  for (const std::size_t image : noisiest) sum += predictions[image].standard_deviation;
  return sum / noisiest.size() / std::sqrt(passes - 1);
}

}  // namespace

void warn(const PredictOptions& options, const std::string& message) {
  if (options.on_warning) options.on_warning(message);
}

Sampler::Sampler(const Model& model, const PredictOptions& options)
    : options_(options),
      members_(checked_members(model, options)),
      calibration_(calibration_to_use(model, options)),
      device_(open_device(options.device)) {
  for (const Model* member : members_)
    require_same(options.device.team, as_text(member->impl().values.parameters), "the model");
}

bool Sampler::has_dropout() const {
  return std::ranges::all_of(
      members_, [](const Model* member) { return member->impl().outline.dropout_layers > 0; });
}

PredictResult Sampler::predict(const Feed& feed) {
  const int mc_samples = options_.mc_samples;
  PredictResult result = run(feed, mc_samples, options_.keep_samples);

  for (const Model* member : members_)
    if (mc_samples == 0 && member->needs_mc_dropout())
      warn(options_, fmt::format("{} has dropout before max pooling, so it needs MC dropout to be "
                                 "accurate; add --mc-samples 50",
                                 member->impl().name));
  if (mc_samples == 1)
    warn(options_, "one pass of MC dropout is too few to show any spread; use --mc-samples 50");
  if (const double error = result.sampling.standard_error.value_or(0);
      error > tolerable_standard_error) {
    const double enough = mc_samples * std::pow(error / tolerable_standard_error, 2);
    warn(options_,
         fmt::format("T = {} is too small: where the passes differ most, the confidence has a "
                     "Monte Carlo standard error of {:.3f}; use --mc-samples {:.0f} or more",
                     mc_samples, error, 10 * std::ceil(enough / 10)));
  }
  return result;
}

PredictResult Sampler::run(const Feed& feed, int mc_samples, bool keep_samples) {
  const int passes = std::max(mc_samples, 1) * static_cast<int>(members_.size());
  PredictResult result{device_.info, {}, {mc_samples, passes, calibration_.has_value()}};
  if (keep_samples)
    result.samples = room_for_samples(passes, feed.count, std::ssize(members_[0]->classes()));
  result.predictions.reserve(feed.count);

  Team* team = options_.device.team;
  require_same(
      team,
      fmt::format("{} {} {} {} {}", feed.count, feed.checksum, passes, options_.seed, keep_samples),
      "the images or the passes");
  const Share share(team, feed.count);
  const int turn = members_.size() > 1 ? images_in_a_turn : share.count;
  for (int done = 0; done < share.count; done += turn)
    run_part(feed, share.first + done, std::min(turn, share.count - done), result);
  if (team != nullptr) gather(*team, feed.count, std::ssize(members_[0]->classes()), result);

  result.device = device_.info;  // which may have stepped down

  if (calibration_)
    for (Prediction& prediction : result.predictions) apply(*calibration_, prediction);
  if (mc_samples > 1 && feed.count > 0)
    result.sampling.standard_error = standard_error(result.predictions, passes);
  return result;
}

void Sampler::run_part(const Feed& feed, int first, int count, PredictResult& result) {
  Feed part = feed;
  part.count = count;
  part.write = [&](Memory& memory, int start, int size) {
    feed.write(memory, first + start, size);
  };
  PredictOptions options = options_;
  options.mc_samples = result.sampling.mc_samples;
  const std::size_t classes = members_[0]->classes().size();

  std::vector<Prediction>& done = result.predictions;
  std::deque<PassStatistics> waiting;  // the images from `next` on
  std::size_t next = first;
  const auto add = [&](std::size_t image, std::span<const float> probabilities) {
    if (image - next == waiting.size()) waiting.emplace_back(classes);
    PassStatistics& statistics = waiting[image - next];
    if (const std::span samples = result.samples.values(); !samples.empty())
      std::ranges::copy(
          probabilities,
          &samples[(static_cast<std::size_t>(statistics.passes()) * feed.count + image) * classes]);
    statistics.add(probabilities);
    if (statistics.passes() < result.sampling.passes) return;
    done.push_back(statistics.summary());
    waiting.pop_front();
    ++next;
    if (!std::isfinite(done.back().confidence))
      fail(
          "the model's output for image {} is not finite; its weights, or the pixels, are too "
          "large",
          image);
  };
  for (const Model* member : members_)
    run_passes(member->impl(), part, options, device_,
               [&](int image, int /*pass*/, std::span<const float> rows) {
                 for (; !rows.empty(); rows = rows.subspan(classes))
                   add(first + image++, rows.first(classes));
               });
}

}  // namespace convlet
