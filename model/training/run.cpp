#include "model/training/run.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/stopwatch.h"

namespace convlet {
namespace {

Selection labelled(const Splits& splits, Split split) {
  const LabelledImages& images = splits.at(static_cast<std::size_t>(split));
  return images.labels.empty() ? Selection{&images} : Selection::all(images);
}

TrainingSplit choose_split(const Splits& splits, const TrainOptions& options) {
  TrainingSplit given{labelled(splits, Split::train), labelled(splits, Split::validation)};
  return given.validation.size() > 0
             ? given
             : hold_out(*given.training.from, options.validation_split, options.seed);
}

TrainingSizes sizes_of(const TrainingSplit& split, const Selection& test,
                       const TrainOptions& options, bool from_features) {
  if (options.epochs == 0)
    return {.batch_size = options.batch_size,
            .validation = ranks_in(options.device.team),
            .test = test.size(),
            .team = options.device.team};
  const bool same_every_epoch = options.augmentation == Augmentation{};
  const int count = split.training.size();
  return {options.batch_size,
          part_sizes(count, usable_batch_size(options.batch_size, count)),
          split.validation.size(),
          test.size(),
          same_every_epoch ? split.training.from->images.count() : 0,
          from_features,
          DType::u8,
          options.device.team};
}

bool tunes_a_trained_backbone(const Model::Impl& model) {
  const std::span<const Weight> weights = model.outline.weights;
  return !model.origin.empty() && !std::ranges::all_of(weights.first(std::max<std::size_t>(
                                                           model.outline.backbone_weights, 1)),
                                                       &Weight::frozen);
}

/// A small data set needs more rounds to get enough steps.
int default_epochs(int steps_per_epoch) {
  return std::clamp(1000 / std::max(steps_per_epoch, 1), 10, 30);
}

/// On the CPU, loading takes its cores from the kernels.
int loading_threads(const OpenDevice& open) {
  const int threads = open.options.threads > 0 ? open.options.threads : usable_cores();
  return open.device->is_host() ? divide_up(threads, 4) : threads;
}

}  // namespace

Run::Run(Model::Impl& model, const Dataset::Impl& data, const TrainOptions& options,
         OpenDevice& open)
    : model_(model),
      options_(options),
      recipe_(options, tunes_a_trained_backbone(model)),
      class_of_(model.class_indices(data)),
      features_(compute_features(model, data, options, open)),
      split_(choose_split(features_ ? *features_ : data.splits, options)),
      test_(labelled(features_ ? *features_ : data.splits, Split::test)),
      order_(split_.training),
      loader_(order_, options, loading_threads(open)),
      targets_(labels_of(order_, 0, order_.size()), model.architecture.classes, options),
      workload_(training_workload(model, recipe_,
                                  sizes_of(split_, test_, options, features_.has_value()),
                                  open.options.split_batchnorm)),
      batch_size_(usable_batch_size(options.batch_size, order_.size())),
      steps_per_epoch_(divide_up(order_.size(), batch_size_)),
      epochs_(options.epochs.value_or(default_epochs(steps_per_epoch_))),
      engine_(Engine::start(workload_, open)),
      // The loss is summed on the device. Fetching it makes the host wait for a GPU's whole queue.
      steps_between_checks_(open.device->is_host() ? 4 : 64) {
  if (const int ranks = ranks_in(options.device.team); epochs_ > 0 && batch_size_ < ranks)
    fail(
        "a batch has {} images, too few for {} ranks to share; use fewer ranks, or a larger "
        "--batch-size",
        batch_size_, ranks);
  if (options.device.team != nullptr) exchange_.emplace(*options.device.team, model);
  model.load_into(engine_.memory);
  if (!engine_.fit.resident) return;
  order_.from->images.in_blocks([&](std::size_t offset, std::span<const std::uint8_t> pixels) {
    engine_.memory.write_bytes(Region::data, std::as_bytes(pixels), offset);
  });
}

bool Run::step() {
  const Stopwatch watch;
  Position::Partial& partial = position.partial;
  if (ordered_for_ != epoch()) order_images();
  const int steps = partial.images / batch_size_;
  const int size = std::min(batch_size_, order_.size() - partial.images);
  train_on_batch(partial.images, size);
  partial.images += size;
  if (steps % steps_between_checks_ == 0 || partial.images == order_.size()) fetch_totals();
  partial.seconds += watch.seconds();
  return partial.images < order_.size();
}

TrainProgress Run::progress() const {
  return {epoch(), static_cast<std::size_t>(position.partial.images), mean_loss_};
}

void Run::order_images() {
  const Position::Partial& partial = position.partial;
  if (partial.images < 0 || partial.images >= order_.size() || partial.images % batch_size_ != 0)
    fail("{} is damaged: it stops at no step of this run; leave out --resume",
         options_.checkpoint.string());
  ordered_for_ = epoch();
  order_.indices = split_.training.indices;
  if (options_.shuffle)
    RandomStream(options_.seed, RandomStream::Purpose::shuffle, epoch()).shuffle(order_.indices);
  engine_.memory.write(Region::results, partial.on_device);
}

void Run::train_on_batch(int first, int size) {
  Memory& memory = engine_.memory;
  const Stopwatch waiting;
  const auto pixels =
      engine_.fit.resident ? std::span<const std::uint8_t>() : loader_.batch(epoch(), first, size);
  position.partial.loading_seconds += waiting.seconds();
  const std::vector<std::int32_t> labels = labels_of(order_, first, size);
  const StepState state =
      recipe_.state_at(std::int64_t{epoch() - 1} * steps_per_epoch_ + first / batch_size_,
                       std::int64_t{epochs_} * steps_per_epoch_);

  const Share share(options_.device.team, size);
  const auto write_images = [&](int start, int micro_batch) {
    const std::size_t image_size = pixels.size() / share.count;
    if (!engine_.fit.resident)
      return memory.write_bytes(Region::images,
                                std::as_bytes(pixels.subspan((start - share.first) * image_size,
                                                             micro_batch * image_size)));
    memory.write_bytes(
        Region::indices,
        std::as_bytes(std::span(order_.indices).subspan(first + start, micro_batch)));
    engine_.run({PlanKey::gather, micro_batch});
  };
  train_step(engine_, state, labels, targets_.of(labels), write_images,
             exchange_ ? &*exchange_ : nullptr);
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

EpochResult Run::end_epoch() {
  const Position::Partial partial = std::exchange(position.partial, {});
  const EpochResult result{epoch(),
                           mean_loss_,
                           partial.right / order_.size(),
                           partial.seconds,
                           order_.size() / partial.seconds,
                           score(split_.validation),
                           partial.loading_seconds};
  if (result.validation && !std::isfinite(result.validation->nll)) diverged(epoch());
  return position.epochs.emplace_back(result);
}

void Run::keep_weights() {
  WeightValues values = model_.values;
  values.read_from(engine_.memory);
  if (!values.all_finite()) diverged(epoch() - 1);
  model_.values = std::move(values);
  position.kept_epoch = epoch() - 1;
}

std::optional<Metrics> Run::test() {
  model_.load_into(engine_.memory);
  return score(test_);
}

std::vector<std::int32_t> Run::labels_of(const Selection& images, int first, int count) const {
  std::vector<std::int32_t> labels(count);
  for (int i = 0; i < count; ++i) labels[i] = class_of_[images.label(first + i)];
  return labels;
}

std::optional<Metrics> Run::score(const Selection& images) {
  if (images.size() == 0) return std::nullopt;
  const int classes = model_.architecture.classes;
  const Share share(options_.device.team, images.size());
  const auto first = images.indices.begin() + share.first;
  const Selection mine{images.from, {first, first + share.count}};
  Score score;
  infer(engine_, Feed::of(mine), model_.architecture, 1, 0,
        [&](int image, int /*pass*/, std::span<const float> rows) {
          for (; !rows.empty(); rows = rows.subspan(classes))
            score.add(rows.first(classes), class_of_[mine.label(image++)]);
        });
  if (exchange_) score.add_up(*options_.device.team);
  return score.metrics();
}

void Run::diverged(int epoch) const {
  throw Diverged(fmt::format(
      "training diverged in epoch {}: the loss is no longer finite; try a learning rate well "
      "below {:g}, such as --lr {:g}, or add batchnorm",
      epoch, recipe_.peak_rate, std::min(recipe_.peak_rate / 10, 0.01)));
}

}  // namespace convlet
