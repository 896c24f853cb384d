#include "training/run.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "runtime/graph/random.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

TrainingSplit choose_split(const Dataset::Impl& data, const TrainOptions& options) {
  if (!data[Split::validation].labels.empty())
    return {Selection::all(data[Split::train]), Selection::all(data[Split::validation])};
  return hold_out(data[Split::train], options.validation_split, options.seed);
}

TrainingSizes sizes_of(const TrainingSplit& split, const Selection& test,
                       const TrainOptions& options) {
  if (options.epochs == 0)
    return {.batch_size = options.batch_size, .validation = 1, .test = test.size()};
  return {options.batch_size, split.training.size(), split.validation.size(), test.size(),
          split.training.from->images.count()};
}

/// A small data set needs more rounds to get enough steps.
int default_epochs(int steps_per_epoch) {
  return std::clamp(1000 / std::max(steps_per_epoch, 1), 10, 30);
}

}  // namespace

Run::Run(Model::Impl& model, const Dataset::Impl& data, const TrainOptions& options,
         OpenDevice& open)
    : model_(model),
      options_(options),
      recipe_(options),
      split_(choose_split(data, options)),
      order_(split_.training),
      test_(Selection::all(data[Split::test])),
      feed_(Feed::of(order_)),
      class_of_(match_classes(data.classes, model.classes, data.name, "the model")),
      workload_(training_workload(model, recipe_, sizes_of(split_, test_, options),
                                  open.options.split_batchnorm)),
      steps_per_epoch_(divide_up(order_.size(), workload_.batch_size)),
      epochs_(options.epochs.value_or(default_epochs(steps_per_epoch_))),
      engine_(Engine::start(workload_, open)),
      // The loss is summed on the device. Fetching it makes the host wait for a GPU's whole queue.
      steps_between_checks_(open.device->is_host() ? 4 : 64) {
  try {
    model.values.write_to(engine_.memory);
    if (engine_.fit.resident)
      engine_.memory.write_bytes(Region::data,
                                 std::as_bytes(std::span(order_.from->images.pixels)));
  } catch (const DeviceError& error) {
    fail_while_running(error);
  }
}

TrainStart Run::start(const DeviceInfo& device) const {
  return {device, split_.training.indices.size(), split_.validation.indices.size(),
          recipe_.peak_rate, epochs_};
}

EpochResult Run::run_epoch(int epoch) try {
  EpochResult result;
  result.epoch = epoch;
  const auto start = std::chrono::steady_clock::now();
  const Metrics training = train_on_every_batch(epoch);
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  result.images_per_second = order_.size() / result.seconds;
  result.loss = training.nll;
  result.accuracy = training.accuracy;
  result.validation = score(split_.validation);

  WeightValues values = model_.blank_values();
  values.read_from(engine_.memory);
  if (!values.all_finite() || (result.validation && !std::isfinite(result.validation->nll)))
    diverged(epoch);
  model_.values = std::move(values);
  return result;
} catch (const DeviceError& error) {
  fail_while_running(error);
}

std::optional<Metrics> Run::test() try { return score(test_); } catch (const DeviceError& error) {
  fail_while_running(error);
}

Metrics Run::train_on_every_batch(int epoch) {
  order_.indices = split_.training.indices;
  if (options_.shuffle)
    RandomStream(options_.seed, RandomStream::Purpose::shuffle, epoch).shuffle(order_.indices);

  Memory& memory = engine_.memory;
  constexpr std::array<float, 2> zeros{};
  memory.write(Region::results, zeros);
  double loss_sum = 0;
  double right = 0;
  TrainProgress progress{epoch};
  for (int done = 0, steps = 0; done < order_.size(); ++steps) {
    const int size = std::min(workload_.batch_size, order_.size() - done);
    train_on_batch(done, size);
    done += size;
    if (steps % steps_between_checks_ == 0 || done == order_.size()) {
      std::array<float, 2> totals{};
      memory.read(Region::results, totals);
      memory.write(Region::results, zeros);
      if (!std::isfinite(totals[0])) diverged(epoch);
      loss_sum += totals[0];
      right += totals[1];
      progress.loss = loss_sum / done;
    }
    progress.images = done;
    if (options_.on_step) options_.on_step(progress);
  }
  return {right / order_.size(), progress.loss};
}

void Run::train_on_batch(int first, int size) {
  const int piece_size = engine_.fit.piece_size;
  StepState state = recipe_.state_at(step_++, std::int64_t{epochs_} * steps_per_epoch_);
  for (int start = 0; start < size; start += piece_size) {
    const int piece = std::min(piece_size, size - start);
    state.first_sample = start;
    engine_.memory.write(state);
    load_piece(first + start, piece);
    engine_.run({PlanKey::gradients, piece, size});
    if (piece_size < workload_.batch_size)
      engine_.run({start == 0 ? PlanKey::keep_gradients : PlanKey::add_gradients});
  }
  engine_.run({PlanKey::update});
}

void Run::load_piece(int first, int size) {
  std::vector<std::int32_t> labels(size);
  for (int i = 0; i < size; ++i) labels[i] = class_of_[order_.label(first + i)];
  engine_.memory.write_bytes(Region::labels, std::as_bytes(std::span(labels)));
  if (!engine_.fit.resident) return feed_.write(engine_.memory, first, size);
  engine_.memory.write_bytes(Region::indices,
                             std::as_bytes(std::span(order_.indices).subspan(first, size)));
  engine_.run({PlanKey::gather, size});
}

std::optional<Metrics> Run::score(const Selection& images) {
  if (images.size() == 0) return std::nullopt;
  const int classes = model_.architecture.classes;
  Score score;
  infer(engine_, Feed::of(images), classes, 1, 0,
        [&](int image, int /*pass*/, std::span<const float> rows) {
          for (; !rows.empty(); rows = rows.subspan(classes))
            score.add(rows.first(classes), class_of_[images.label(image++)]);
        });
  return score.metrics();
}

void Run::diverged(int epoch) const {
  fail(
      "training diverged in epoch {}: the loss is no longer finite; try a learning rate well "
      "below {:g}, such as --lr {:g}, or add batchnorm",
      epoch, recipe_.peak_rate, std::min(recipe_.peak_rate / 10, 0.01));
}

}  // namespace convlet
