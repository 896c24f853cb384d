#include "app/inference/sampler.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>

#include "app/inference/block_sums.h"
#include "app/inference/gather.h"
#include "app/samples/table_inputs.h"
#include "app/tasks/fitting.h"
#include "app/tasks/inference.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/machine.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

constexpr double tolerable_standard_error = 0.05;

Ensemble with_their_members(const Ensemble& models) {
  Ensemble all;
  for (const ModelState* model : models)
    std::ranges::copy(model->with_members(), std::back_inserter(all));
  return all;
}

bool all_have_dropout(const Ensemble& members) {
  return std::ranges::all_of(
      members, [](const ModelState* one) { return one->shape_graph.dropout_layers > 0; });
}

int default_mc_samples(const Ensemble& models, const PredictOptions& options) {
  const std::optional<Calibration>& calibration = models[0]->fitted.calibration;
  if (calibration && options.use_calibration && models.size() == 1) return calibration->mc_samples;
  return all_have_dropout(models) &&
                 std::ranges::any_of(models, &ModelState::gets_mc_dropout_by_default)
             ? usual_mc_samples
             : 0;
}

PredictOptions with_passes_chosen(const Ensemble& models, PredictOptions options) {
  if (options.select < 0)
    fail_option("select", "the number to select cannot be {}", options.select);
  if (!options.mc_samples) options.mc_samples = default_mc_samples(models, options);
  // For masks, BatchBALD would need every pass of every pixel.
  if (models[0]->architecture.per_pixel && options.strategy == Strategy::batchbald)
    options.strategy = Strategy::bald;
  if (options.select == 0 || options.strategy == Strategy::entropy || options.mc_samples != 0)
    return options;
  const Ensemble members = with_their_members(models);
  if (all_have_dropout(members))
    options.mc_samples = divide_up(100, static_cast<int>(members.size()));
  else if (members.size() == 1)
    fail(ErrorKind::option,
         "{} has no dropout, so it has no passes to compare; use {}, or train with dropout or {}",
         members[0]->name, option("strategy", "entropy"), option("members", 5));
  return options;
}

Ensemble checked(Ensemble members, const PredictOptions& options) {
  const ModelState& model = *members[0];
  for (const ModelState* member : members) {
    if (!model.takes(member->shape()))
      fail("{} takes images of {}, but {} takes {}; train an ensemble's models on the same data",
           member->name, member->shape().to_string(), model.name, model.shape().to_string());
    if (!have_same_inputs(member->preparation.table, model.preparation.table))
      fail(
          "{} has other columns or categories than {}; train an ensemble's models on the same "
          "table",
          member->name, model.name);
    if (!member->preparation.reads_like(model.preparation))
      fail(
          "{} reads images in another way than {}; train an ensemble's models with the same {}, {} "
          "and {}",
          member->name, model.name, option("resize"), option("resample"), option("invert"));
    if (member->kind() != model.kind())
      fail("{} is for {}, but {} is for {}; train an ensemble's models on the same data",
           member->name, to_string(member->kind()), model.name, to_string(model.kind()));
    if (member->targets.names != model.targets.names)
      fail(
          "{} has other classes than {}, or has them in another order; train an ensemble's models "
          "with the same {}",
          member->name, model.name, option("class_names"));
  }
  const int mc_samples = options.mc_samples.value_or(0);
  if (const int most = INT_MAX / static_cast<int>(members.size());
      mc_samples < 0 || mc_samples > most)
    fail_option("mc_samples", "the number of MC samples must be from 0 to {}, not {}", most,
                mc_samples);
  if (mc_samples > 0)
    for (const ModelState* member : members) member->require_dropout();
  if (!options.save_masks.empty() && !model.architecture.per_pixel)
    fail(ErrorKind::option, "{} is for {}, and predicts no masks; leave out {}", model.name,
         to_string(model.kind()), option("save_masks"));
  if (options.uncertainty_map == PixelMeasure::mutual_information && mc_samples < 2 &&
      members.size() == 1 && !options.save_masks.empty())
    fail(ErrorKind::option, "mutual information compares passes; add {}", option("mc_samples", 20));
  for (const auto& [name, is_given] : {std::pair{"unknown", options.unknown},
                                       {"keep_features", options.keep_features},
                                       {"keep_samples", options.keep_samples}})
    if (is_given) model.refuse_if_per_pixel(option(name, true).text());
  if ((options.unknown || options.keep_features) && model.feature_count() == 0)
    fail(ErrorKind::option,
         "{} has only one layer with weights, and so no features; train a deeper model, or leave "
         "out {}",
         model.name, option(options.unknown ? "unknown" : "keep_features", true));
  if (options.unknown && !model.fitted.feature_summary)
    fail(ErrorKind::option,
         "{} needs a summary of the training images, which {} lacks; train it for one more epoch, "
         "with {} and {}",
         option("unknown", true), model.name, option("weights", model.name), option("epochs", 1));
  return members;
}

std::optional<Calibration> calibration_to_use(const Ensemble& members,
                                              const PredictOptions& options) {
  const ModelState& model = *members[0];
  if (!model.fitted.calibration || !options.use_calibration) return std::nullopt;
  const Calibration& own = *model.fitted.calibration;
  const char* lost = own.has_rules() ? ", and nor are its decision rules" : "";
  if (members.size() > 1) {
    warn(options,
         fmt::format("the calibration of {} does not hold for an ensemble and is not used{}",
                     model.name, lost));
    return std::nullopt;
  }
  if (own.mc_samples != options.mc_samples && options.select == 0)
    warn(
        options,
        fmt::format("{} was calibrated with {}, so its calibration is not used for {}{}; leave out "
                    "{}, or calibrate again",
                    model.name, option("mc_samples", own.mc_samples),
                    options.mc_samples.value_or(0), lost, option("mc_samples")));
  return model.fitted.calibration;
}

/// The mean Monte Carlo standard error over the noisiest 5% of images. Easy images would hide it.
double standard_error(std::vector<float>& deviations, int passes) {
  const auto noisiest = (std::ssize(deviations) + 19) / 20;
  std::ranges::partial_sort(deviations, deviations.begin() + noisiest, std::greater{});
  return std::accumulate(deviations.begin(), deviations.begin() + noisiest, 0.0) / noisiest /
         std::sqrt(passes - 1);
}

}  // namespace

void warn(const PredictOptions& options, const std::string& message) {
  if (options.on_warning && !message.empty()) options.on_warning(message);
}

Sampler::Sampler(const Ensemble& models, PredictOptions options)
    : options_(with_passes_chosen(models, std::move(options))),
      members_(checked(with_their_members(models), options_)),
      calibration_(calibration_to_use(models, options_)),
      runner_(options_.device, options_.batch_size) {
  for (const ModelState* member : members_)
    require_same(options_.device.processes, as_text(member->values.parameters), "the model");
  // Masks are not sent between ranks, so each rank predicts them all, and the first saves them.
  if (model().architecture.per_pixel && !leads(std::exchange(options_.device.processes, nullptr)))
    options_.save_masks.clear();
  for (const ModelState* member : models) {
    warn(options_, member->assumption_warning());
    warn(options_, member->task().inference.warning(*member));
    if (mc_samples() == 0 && member->has_dropout_before_max_pool())
      warn(options_,
           fmt::format(
               "{} has dropout before max pooling, so it needs MC dropout to be accurate; use {}",
               member->name, option("mc_samples", usual_mc_samples)));
  }
  if (mc_samples() == 1)
    warn(options_, fmt::format("one pass of MC dropout is too few to show any spread; use {}",
                               option("mc_samples", usual_mc_samples)));
}

Sampler Sampler::of_first(const ModelState& model, PredictOptions options) {
  options.use_calibration = options.keep_samples = false;
  options.on_warning = {};
  options.save_masks.clear();
  Sampler sampler({&model}, std::move(options));
  sampler.members_.resize(1);
  return sampler;
}

bool Sampler::has_dropout() const { return all_have_dropout(members_); }

Sampling Sampler::sampling(int mc_samples) const {
  return {mc_samples, std::max(mc_samples, 1) * static_cast<int>(members_.size()),
          calibration_for(mc_samples) != nullptr};
}

const Calibration* Sampler::calibration_for(int mc_samples) const {
  return calibration_ && calibration_->mc_samples == mc_samples ? &*calibration_ : nullptr;
}

std::unique_ptr<Assessor> Sampler::make_assessor(const Answers& answers,
                                                 const Calibration* applied) const {
  return model().task().make_assessor(answers,
                                      {applied, positive_class(model().fitted.calibration)});
}

Sampler::Job Sampler::start(PredictionSink sink) {
  return {*this, mc_samples(), options_.keep_samples, std::move(sink), true};
}

PredictResult Sampler::finish(Job& job) const {
  PredictResult result = job.finish();
  warn(options_, job.shift_warning());
  if (const double error = result.sampling.standard_error.value_or(0);
      error > tolerable_standard_error) {
    const double enough = mc_samples() * std::pow(error / tolerable_standard_error, 2);
    warn(options_, fmt::format("T = {} is too small: where the passes differ most, the confidence "
                               "has a Monte Carlo standard error of {:.3f}; use {} or more",
                               mc_samples(), error,
                               option("mc_samples", 10 * std::llround(std::ceil(enough / 10)))));
  }
  return result;
}

PredictResult Sampler::predict(const SampleFeed& feed, PredictionSink sink,
                               std::span<const float> truth) {
  Job job = start(std::move(sink));
  job.add(feed, {}, {}, truth);
  return finish(job);
}

PredictResult Sampler::run(const SampleFeed& feed, int mc_samples, bool keep_samples,
                           PredictionSink sink, std::span<const float> truth) {
  Job job(*this, mc_samples, keep_samples, std::move(sink));
  job.add(feed, {}, {}, truth);
  return job.finish();
}

Sampler::Job::Job(Sampler& sampler, int mc_samples, bool keep_samples, PredictionSink sink,
                  bool is_output)
    : sampler_(sampler),
      keeps_samples_(keep_samples),
      is_output_(is_output),
      image_predictor_(sampler.model().task().inference.image_predictor(sampler)),
      sink_(std::move(sink)),
      result_{{}, {}, sampler.sampling(mc_samples)} {
  if (is_output && sampler.options_.select > 0)
    choice_.emplace(sampler.model().task().inference, sampler.options_, result_.sampling.passes,
                    sampler.model().architecture.outputs);
  if (const auto& summary = sampler.model().fitted.prediction_summary;
      summary && result_.sampling.calibrated)
    shift_.emplace(sampler.model().task().inference, *summary);
}

std::string Sampler::Job::shift_warning() const {
  const std::string finding = shift_ && shift_->has_enough() ? shift_->finding() : "";
  if (finding.empty()) return {};
  return fmt::format(
      "these {} inputs are unlike the data that {} was calibrated on: {}, so the calibration's "
      "promises do not hold for them; label some, and evaluate or calibrate on those",
      count_, sampler_.model().name, finding);
}

void Sampler::Job::add(const SampleFeed& feed, std::span<std::string> names,
                       const std::function<void(Prediction&, int)>& look,
                       std::span<const float> truth) {
  const Task& task = sampler_.model().task();
  const std::size_t truth_width = truth.size() / std::max(feed.count, 1);
  const PredictOptions& options = sampler_.options_;
  ProcessGroup* processes = options.device.processes;
  const int classes = sampler_.model().architecture.outputs;
  if (processes != nullptr)
    require_same(processes,
                 fmt::format("{} {} {} {} {}", feed.count, feed.checksum, result_.sampling.passes,
                             options.seed, keeps_samples_),
                 "the images or the passes");
  if (keeps_samples_) check_room_for_samples(count_ + feed.count);
  sampler_.runner_.expect(
      {.samples = static_cast<double>((count_ + feed.count) * sampler_.members()),
       .passes = std::max(result_.sampling.mc_samples, 1)});

  // A block's predictions are buffered until all members and ranks are done, in about 1 MB.
  const int batch = usable_batch_size(options.batch_size, feed.count);
  const int features = options.keep_features ? sampler_.model().feature_count() : 0;
  const int block =
      image_predictor_
          ? 1
          : batch * std::max(1, (1 << 20) / (32 * classes + 4 * features + 160) / batch);
  if (needs_samples()) check_room_for_samples(std::min(block, feed.count));
  for (int first = 0; first < feed.count;) {
    const int size = static_cast<int>(
        std::min<std::int64_t>(std::int64_t{block} * ranks_in(processes), feed.count - first));
    const Share share(processes, size);
    auto [done, single_pass] = sampler_.runner_.with_cpu_fallback([&] {
      if (image_predictor_) return run_image(feed, first);
      return run_block(
          feed.part(first + share.first, share.count), count_ + share.first,
          truth.subspan((first + share.first) * truth_width, share.count * truth_width));
    });
    if (processes != nullptr) {
      gather(*processes, size, sampler_.model(), features, done);
      if (single_pass_sink_) gather(*processes, size, sampler_.model(), 0, single_pass);
      stop_if_asked(std::function(
          [&] { return any_rank(processes, options.should_stop && options.should_stop()); }));
    }
    for (Prediction& prediction : single_pass.predictions) {
      apply_fits(0, prediction);
      single_pass_sink_(std::move(prediction));
    }
    for (Prediction& prediction : done.predictions) {
      apply_fits(result_.sampling.mc_samples, prediction);
      if (result_.sampling.mc_samples > 1 && task.format.names_are_classes && !image_predictor_)
        deviations_.push_back(static_cast<float>(prediction.standard_deviation));
      if (shift_) shift_->add(prediction);
      if (!names.empty()) prediction.input = std::move(names[first]);
      if (look) look(prediction, first);
      ++first, ++count_;
      if (choice_)
        choice_->add(std::move(prediction), done.samples, &prediction - done.predictions.data());
      else if (sink_)
        sink_(std::move(prediction));
      else
        result_.predictions.push_back(std::move(prediction));
    }
    if (keeps_samples_) samples_.push_back(std::move(done.samples));
  }
}

void Sampler::Job::apply_fits(int mc_samples, Prediction& prediction) const {
  const ModelState& model = sampler_.model();
  const PredictOptions& options = sampler_.options_;
  if (const Calibration* calibration = sampler_.calibration_for(mc_samples)) {
    if (uncalibrated_sink_) uncalibrated_sink_(Prediction(prediction));
    model.task().calibration.apply(*calibration, prediction);
  } else if (options.use_calibration && options.ensemble.empty()) {
    model.task().calibration.apply_default(model.fitted, mc_samples, prediction);
  }
  if (const auto& summary = model.fitted.feature_summary; summary && options.unknown)
    prediction.unknown = prediction.distance > summary->limit;
}

void Sampler::Job::check_room_for_samples(std::size_t images) const {
  const int passes = result_.sampling.passes;
  const std::size_t memory =
      std::min(usable_memory(), sampler_.options_.device.memory_limit.value_or(SIZE_MAX));
  // Concatenating the blocks doubles the memory that is needed.
  if (1.0 * sizeof(float) * passes * images * sampler_.model().architecture.outputs > memory / 4.0)
    fail(ErrorKind::memory,
         "the samples of {} passes over {} images are too many to keep in {} of memory; use fewer "
         "of either, or leave out {}",
         passes, images, format_bytes(memory), option("keep_samples", true));
}

Sampler::Job::Block Sampler::Job::run_block(const Feed& block, std::size_t first_image,
                                            std::span<const float> truth) {
  const PredictOptions& options = sampler_.options_;
  const ModelState& model = sampler_.model();
  const int mc_samples = result_.sampling.mc_samples;
  BlockSums sums(model, result_.sampling, block.count, first_image, truth, needs_samples());
  BlockSums single_pass(model, sampler_.sampling(0), block.count, first_image, truth, false);

  std::vector<std::pair<std::vector<float>, double>> features;  // and their distance
  const PassVisitor add_features = [&](int /*image*/, int /*pass*/, std::span<const float> rows) {
    for (const int width = model.feature_count(); !rows.empty(); rows = rows.subspan(width)) {
      auto& [kept, distance] = features.emplace_back();
      if (options.keep_features) kept.assign(rows.begin(), rows.begin() + width);
      if (options.unknown && model.fitted.feature_summary)
        distance = model.fitted.feature_summary->distance(rows.first(width));
    }
  };
  constexpr int most_tallied = 1 << 20;  // float32 counts exactly up to 2²⁴
  // One rank of a process group cannot stop alone.
  const Passes each{std::max(mc_samples, 1), options.seed,
                    options.device.processes == nullptr ? options.should_stop : nullptr,
                    needs_samples() || mc_samples > most_tallied ? nullptr : sums.tallies()};
  const bool wants_features = options.unknown || options.keep_features;
  for (const ModelState* member : sampler_.members_)
    sampler_.runner_.run(*member, mc_samples > 0 ? Mode::sample : Mode::evaluate, block, each,
                         sums.passes_of(*member),
                         {wants_features && features.empty() ? add_features : nullptr,
                          single_pass_sink_ ? single_pass.passes_of(*member) : nullptr});

  for (std::size_t i = 0; i < features.size(); ++i) {
    Prediction& prediction = sums.result.predictions[i];
    std::tie(prediction.features, prediction.distance) = std::move(features[i]);
    if (single_pass_sink_) single_pass.result.predictions[i].distance = prediction.distance;
  }
  return {std::move(sums.result), std::move(single_pass.result)};
}

Sampler::Job::Block Sampler::Job::run_image(const SampleFeed& feed, int image) {
  Block block;
  block.first.predictions = {
      image_predictor_->predict(feed, image, result_.sampling.mc_samples, is_output_)};
  if (single_pass_sink_)
    block.second.predictions = {image_predictor_->predict(feed, image, 0, false)};
  return block;
}

PredictResult Sampler::Job::finish() {
  const int passes = result_.sampling.passes;
  result_.device = sampler_.device();
  if (!deviations_.empty()) result_.sampling.standard_error = standard_error(deviations_, passes);
  if (shift_ && shift_->has_enough()) result_.sampling.shifted = !shift_->finding().empty();
  if (keeps_samples_) {
    const int classes = sampler_.model().architecture.outputs;
    std::vector<float> all;
    all.reserve(count_ * passes * classes);
    for (int pass = 0; pass < passes; ++pass)
      for (const Tensor& block : samples_) {
        const std::size_t size = block.values().size() / passes;
        std::ranges::copy(block.values().subspan(pass * size, size), std::back_inserter(all));
      }
    std::vector<std::int64_t> shape{passes, static_cast<std::int64_t>(count_), classes};
    if (const int each = sampler_.model().task().outputs_per_target; each > 1)
      shape = {passes, shape[1], classes / each, each};
    result_.samples = {std::move(shape), std::move(all)};
  }
  if (choice_)
    choice_->finish(result_, sampler_.options_.device.processes == nullptr
                                 ? sampler_.options_.should_stop
                                 : nullptr);
  if (sink_)
    for (Prediction& chosen : std::exchange(result_.predictions, {})) sink_(std::move(chosen));
  return std::move(result_);
}

}  // namespace convlet
