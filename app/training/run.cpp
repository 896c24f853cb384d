#include "app/training/run.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "app/analysis/splits.h"
#include "app/inference/gather.h"
#include "app/tasks/fitting.h"
#include "app/tasks/inference.h"
#include "app/training/plan.h"
#include "app/training/precise_batchnorm.h"
#include "app/training/temperature.h"
#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "runtime/system/stopwatch.h"

namespace convlet {
namespace {

SharedFeatures filled(SharedFeatures features, const ModelState& model, const Dataset::Impl& data,
                      const TrainPlan& plan, const TrainOptions& options, OpenDevice& open) {
  if (!features) features = std::make_shared<std::optional<Splits>>();
  if (!*features && plan.epochs > 0 && !plan.augments())
    *features = compute_features(model, data, options, open);
  return features;
}

/// The samples whose features are summarized, to detect unknown inputs.
TrainingSplit to_summarize(const ModelState& model, const Partition& split, bool is_wanted,
                           bool from_features) {
  const Network& shape_graph = model.shape_graph;
  if (!is_wanted || !shape_graph.last_features ||
      (from_features && shape_graph.features &&
       shape_graph.features->result.id > shape_graph.last_features->id))
    return {};
  return FeatureSummary::samples_for(split.training, split.unseen_validation,
                                     model.architecture.outputs);
}

Workload with_size(Workload workload, const Selection& samples, int epochs) {
  workload.size = {static_cast<double>(samples.size()), std::max(epochs, 1)};
  return workload;
}

}  // namespace

Run::Run(ModelState& model, const Dataset::Impl& data, const Partition& partition,
         const TrainPlan& plan, const TrainOptions& options, OpenDevice& open,
         SharedFeatures features)
    : model_(model),
      data_(data),
      plan_(plan),
      options_(options),
      update_rule_(update_rule_of(plan)),
      targets_(model.task().make_targets(
          model, data, partition.training,
          {plan.class_weights == ClassWeights::balanced, plan.label_smoothing})),
      cropper_(model.task().make_cropper != nullptr
                   ? model.task().make_cropper(model, partition.training, plan_)
                   : nullptr),
      validation_crops_(cropper_ ? cropper_->for_validation(partition.validation)
                                 : LabelledImages{}),
      features_(filled(std::move(features), model, data, plan, options, open)),
      partition_(*features_ ? partition.on(features_->value()) : partition),
      summarized_(to_summarize(model, partition_, options.summarize_features && plan.epochs > 0,
                               features_->has_value())),
      epoch_(cropper_ ? cropper_->epoch_of(partition_.training) : partition_.training),
      validation_(cropper_ ? Selection::all(validation_crops_) : partition_.validation),
      order_(epoch_),
      workload_(with_size(training_workload(model, update_rule_, sizes_of(options.device.processes),
                                            open.options.split_batchnorm),
                          plan.epochs > 0 ? epoch_ : partition_.test, plan.epochs)),
      batch_size_(usable_batch_size(plan.batch_size, order_.size())),
      steps_per_epoch_(divide_up(order_.size(), batch_size_)),
      engine_(Engine::start(workload_, open)),
      loader_(order_, plan_, options.device.processes, open),
      on_host_(open.device->is_host()),
      cores_(open.device->cores()) {
  if (const int ranks = ranks_in(options.device.processes); plan.epochs > 0 && batch_size_ < ranks)
    fail(ErrorKind::option,
         "a batch has {} images, too few for {} ranks to share; use fewer ranks, or a larger {}",
         batch_size_, ranks, option("batch_size"));
  // Batch norm on a few images at a time would ruin the model, and the user did not choose it.
  // One crop has enough pixels for batch norm's statistics.
  if (const int size = engine_.fit.micro_batch_size;
      options.chooses_recipe && model.shape_graph.has_batchnorm && !cropper_ &&
      size < std::min(8, Share(options.device.processes, batch_size_).count))
    fail(ErrorKind::memory,
         "there is memory for micro-batches of only {}, and the recipe's batch norm needs 8; raise "
         "{}, lower {}, or use {}, which has none",
         size, option("memory_limit"), option("shape"), option("model", "small-cnn"));
  if (options.device.processes != nullptr) exchange_.emplace(*options.device.processes, model);
  model.load_into(engine_.memory);
  if (!engine_.fit.resident) return;
  order_.from->images.in_blocks([&](std::size_t offset, std::span<const std::uint8_t> pixels) {
    write_samples(engine_.memory, Region::data, pixels, offset);
  });
}

TrainingSizes Run::sizes_of(ProcessGroup* processes) const {
  const int test = cropper_ ? 0 : partition_.test.size();
  if (plan_.epochs == 0)
    return {.batch_size = plan_.batch_size,
            .validation = ranks_in(processes),
            .test = test,
            .pixels = data_.dtype(),
            .processes = processes};
  return {plan_.batch_size,
          part_sizes(epoch_.size(), usable_batch_size(plan_.batch_size, epoch_.size())),
          validation_.size(),
          test,
          plan_.augments() || cropper_ ? 0 : epoch_.from->images.count(),
          features_->has_value(),
          data_.dtype(),
          processes,
          {summarized_.training.size(), summarized_.validation.size()}};
}

bool Run::step() {
  const Stopwatch watch;
  Position::Partial& partial = position.partial;
  if (ordered_for_ != epoch()) order_images();
  const int steps = partial.images / batch_size_;
  const int size = std::min(batch_size_, order_.size() - partial.images);
  train_on_batch(partial.images, size);
  partial.images += size;
  // The loss is summed on the device. Fetching it would make the host wait for a GPU's whole queue.
  if ((on_host_ && steps % 4 == 0) || partial.images == order_.size())
    fetch_totals();
  else if (!on_host_ && steps % 64 == 0)
    peek_at_totals();
  if (plan_.precise_batchnorm && partial.images == order_.size() &&
      std::int64_t{epoch()} * steps_per_epoch_ <= 100)
    measure_batchnorm_again();
  partial.seconds += watch.seconds();
  return partial.images < order_.size();
}

TrainProgress Run::progress() const {
  return {epoch(), static_cast<std::size_t>(position.partial.images), mean_loss_};
}

void Run::order_images() {
  const Position::Partial& partial = position.partial;
  if (partial.images < 0 || partial.images >= order_.size() || partial.images % batch_size_ != 0)
    fail("{} is damaged: its position is not a step of this run; leave out {}",
         options_.checkpoint.path.string(), option("resume", true));
  ordered_for_ = epoch();
  images_at_peek_ = 0;
  order_.indices = epoch_.indices;
  if (plan_.shuffle)
    RandomStream(plan_.seed, RandomStream::Purpose::shuffle, epoch()).shuffle(order_.indices);
  engine_.memory.write(Region::results, partial.on_device);
}

void Run::measure_batchnorm_again() {
  measure_batchnorm(model_, engine_.memory, [&] {
    const int batches = std::min(order_.size() / batch_size_, 8);
    for (int i = 0; i < batches; ++i) train_on_batch(i * batch_size_, batch_size_, false);
    loader_.forget_next();
    const Share share(options_.device.processes, batch_size_);
    return batches * divide_up(share.count, engine_.fit.micro_batch_size);
  });
}

void Run::train_on_batch(int first, int size, bool updates) {
  Memory& memory = engine_.memory;
  const Stopwatch waiting;
  const Share share(options_.device.processes, size);
  std::span<const std::uint8_t> pixels;
  BatchTargets targets;
  if (cropper_) {
    const LabelledImages crops = cropper_->for_training(order_, epoch(), first, size, cores_);
    crop_pixels_.resize(share.count * crops.images.image_bytes());
    crops.images.read(share.first, crop_pixels_);
    pixels = crop_pixels_;
    targets = targets_->of(Selection::all(crops), 0, size);
  } else {
    if (!engine_.fit.resident) pixels = loader_.batch(epoch(), first, size);
    targets = targets_->of(order_, first, size);
  }
  position.partial.loading_seconds += waiting.seconds();

  const StepState state =
      update_rule_.state_at(std::int64_t{epoch() - 1} * steps_per_epoch_ + first / batch_size_,
                            std::int64_t{plan_.epochs} * steps_per_epoch_);

  const auto write_images = [&](int start, int micro_batch) {
    const std::size_t image_size = pixels.size() / share.count;
    if (!engine_.fit.resident)
      return write_samples(
          memory, Region::images,
          pixels.subspan((start - share.first) * image_size, micro_batch * image_size));
    memory.write_bytes(
        Region::indices,
        std::as_bytes(std::span(order_.indices).subspan(first + start, micro_batch)));
  };
  train_step(engine_, state, size, targets, write_images, exchange_ ? &*exchange_ : nullptr,
             updates);
}

void Run::fetch_totals() {
  Position::Partial& partial = position.partial;
  std::array<float, 2> totals{};
  engine_.memory.read(Region::results, totals);
  engine_.memory.write(Region::results, partial.on_device = {});
  if (!std::isfinite(totals[0])) diverged(epoch());
  partial.loss_sum += totals[0];
  partial.right += totals[1];
  mean_loss_ = partial.loss_sum / partial.images;
}

void Run::peek_at_totals() {
  const Position::Partial& partial = position.partial;
  std::array<float, 2> totals{};
  engine_.memory.peek(Region::results, totals);
  // A peek returns the totals as of the previous peek, so the first of an epoch has none.
  if (const int images = std::exchange(images_at_peek_, partial.images); images > 0) {
    if (!std::isfinite(totals[0])) diverged(epoch());
    mean_loss_ = (partial.loss_sum + totals[0]) / images;
  }
}

std::optional<Validation> Run::validate() {
  if (validation_.size() == 0) return std::nullopt;
  return score(validation_);
}

EpochResult Run::end_epoch(const std::optional<Validation>& validation) {
  const Position::Partial partial = std::exchange(position.partial, {});
  const EpochResult result{epoch(),
                           mean_loss_,
                           partial.right / order_.size(),
                           partial.seconds,
                           order_.size() / partial.seconds,
                           validation ? std::optional(validation->score) : std::nullopt,
                           partial.loading_seconds};
  if (result.validation && !std::isfinite(result.validation->loss)) diverged(epoch());
  return position.epochs.emplace_back(result);
}

void Run::keep_weights() {
  WeightValues values = model_.values;
  values.read_from(engine_.memory);
  if (!values.all_finite()) diverged(epoch() - 1);
  model_.values = std::move(values);
  model_.forget_fits();
  position.kept_epoch = epoch() - 1;
}

double Run::validation_temperature() {
  model_.load_into(engine_.memory);
  return temperature_for(model_, predict(partition_.validation),
                         answers_for(model_, data_, partition_.validation), plan_.label_smoothing);
}

void Run::summarize_features() {
  if (summarized_.training.size() == 0) return;
  model_.load_into(engine_.memory);
  model_.fitted.feature_summary = FeatureSummary::of(
      model_, summarized_, [&](const Selection& images, const FeatureSummary::RowVisitor& visit) {
        const int width = model_.feature_count();
        infer(
            engine_, images.feed(), width, {},
            [&](int /*first*/, int /*pass*/, std::span<const float> rows) {
              for (; !rows.empty(); rows = rows.subspan(width)) visit(rows.first(width));
            },
            PlanKey::features);
      });
}

std::vector<Prediction> Run::predict(const Selection& images) {
  const int width = model_.architecture.outputs;
  const Share share(options_.device.processes, images.size());
  const TaskInference& task = model_.task().inference;
  PredictResult result;
  std::vector<float> scratch;
  infer(engine_, images.feed().part(share.first, share.count), width, {},
        [&](int /*first*/, int /*pass*/, std::span<const float> rows) {
          for (rows = task.decode(model_, rows, scratch); !rows.empty(); rows = rows.subspan(width))
            result.predictions.push_back(
                task.of_one_pass(model_.targets.names.size(), rows.first(width)));
        });
  if (options_.device.processes != nullptr)
    gather(*options_.device.processes, images.size(), model_, 0, result);
  return std::move(result.predictions);
}

Outcomes Run::outcomes_of(const Selection& samples, const std::function<bool()>& should_stop) {
  model_.load_into(engine_.memory);
  Outcomes found;
  if (model_.task().format.is_class_index) {
    const auto [accuracy, nll] = score(samples, should_stop, &found.right).score;
    found.metrics = {accuracy, nll};
    return found;
  }
  found.predictions = predict(samples);
  for (Prediction& prediction : found.predictions)
    model_.task().calibration.apply_default(model_.fitted, 0, prediction);
  found.answers = answers_for(model_, data_, samples);
  return found;
}

Validation Run::score(const Selection& images, const std::function<bool()>& should_stop,
                      std::vector<float>* right) {
  const int width = results_per_image(model_.architecture);
  ProcessGroup* processes = options_.device.processes;
  const Share share(processes, images.size());
  std::array<double, 4> sums{};
  if (right != nullptr) right->assign(images.size(), 0);
  infer(engine_, images.feed().part(share.first, share.count), width,
        {.should_stop = processes == nullptr ? should_stop : nullptr},
        [&](int image, int /*pass*/, std::span<const float> rows) {
          for (; !rows.empty(); rows = rows.subspan(width)) {
            const int position = share.first + image++;
            const SampleScore one = targets_->score(rows.first(width), images, position);
            if (right != nullptr) (*right)[position] = static_cast<float>(one.score);
            sums = {sums[0] + one.score, sums[1] + one.loss, sums[2] + one.training_loss,
                    sums[3] + one.weight};
          }
        });
  if (processes != nullptr) processes->sum(sums);
  if (processes != nullptr && right != nullptr) processes->sum(*right);
  return {{sums[0] / images.size(), sums[1] / images.size()}, sums[3] > 0 ? sums[2] / sums[3] : 0};
}

void Run::diverged(int epoch) const {
  throw Diverged(error_from(
      ErrorKind::diverged,
      "training diverged in epoch {}: the loss is no longer finite; try a learning rate well "
      "below {:g}, such as {}, or add batchnorm",
      epoch, plan_.learning_rate,
      option("learning_rate", fmt::format("{:g}", std::min(plan_.learning_rate / 10, 0.01)))));
}

}  // namespace convlet
