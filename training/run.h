#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "training/batches.h"
#include "training/devices.h"
#include "training/model_impl.h"
#include "training/recipe.h"

namespace convlet {

/// The loss is summed on the device and fetched only now and then, so a step waits for nothing.
constexpr int steps_between_checks = 8;

inline TrainingSplit choose_split(const Dataset::Impl& data, const TrainOptions& options) {
  if (!data[Split::validation].labels.empty())
    return {Selection::all(data[Split::train]), Selection::all(data[Split::validation])};
  return hold_out(data[Split::train], options.validation_split, options.seed);
}

/// A small data set needs more rounds to get enough steps.
inline int default_epochs(int steps_per_epoch) {
  return std::clamp(1000 / steps_per_epoch, 10, 30);
}

/// One call of train(): its plans, its memory and its place in the schedule.
class Run {
 public:
  Run(Model::Impl& model, const Dataset::Impl& data, const TrainOptions& options, OpenDevice& open)
      : model_(model),
        options_(options),
        recipe_(options),
        split_(choose_split(data, options)),
        order_(split_.training),
        test_(Selection::all(data[Split::test])),
        class_of_(match_classes(data.classes, model.classes, data.name, "the model")),
        training_(model.architecture, Mode::train, Feed::of(order_), options.batch_size,
                  *open.device),
        validating_(model.architecture, Mode::evaluate, Feed::of(split_.validation),
                    options.batch_size, *open.device),
        testing_(model.architecture, Mode::evaluate, Feed::of(test_), options.batch_size,
                 *open.device),
        update_(make_plan(recipe_.update_graph(model.outline.parameter_size), *open.device)),
        memory_(
            allocate_memory(*open.device, shared(shared(training_.bytes(), update_.region_bytes),
                                                 shared(validating_.bytes(), testing_.bytes())))) {
    model.values.write_to(memory_);
  }

  int epochs() const {
    return options_.epochs ? *options_.epochs : default_epochs(training_.count());
  }

  TrainStart start(const DeviceInfo& device) const {
    return {device, split_.training.indices.size(), split_.validation.indices.size(),
            recipe_.peak_rate, epochs()};
  }

  /// The model takes the new weights only if they, and the losses they give, are finite.
  EpochResult run_epoch(int epoch) {
    const auto start = std::chrono::steady_clock::now();
    const Metrics training = train_on_every_batch(epoch);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

    const std::optional<Metrics> validation = score(validating_, split_.validation);
    WeightValues values = model_.blank_values();
    values.read_from(memory_);
    if (!values.all_finite() || (validation && !std::isfinite(validation->nll))) diverged(epoch);
    model_.values = std::move(values);
    return {epoch,     training.nll, training.accuracy, time.count(), order_.size() / time.count(),
            validation};
  }

  std::optional<Metrics> test() { return score(testing_, test_); }

 private:
  Metrics train_on_every_batch(int epoch) {
    order_.indices = split_.training.indices;
    if (options_.shuffle)
      RandomStream(options_.seed, RandomStream::Purpose::shuffle, epoch).shuffle(order_.indices);

    constexpr std::array<float, 2> zeros{};
    memory_.write(Region::results, zeros);
    double loss_sum = 0;
    double right = 0;
    TrainProgress progress{epoch};
    std::vector<std::int32_t> labels;
    training_.for_each(memory_, [&](const Plan& gradients, int first, int size) {
      labels.resize(size);
      for (int i = 0; i < size; ++i) labels[i] = class_of_[order_.label(first + i)];
      memory_.write_bytes(Region::labels, std::as_bytes(std::span(labels)));
      memory_.write(recipe_.state_at(step_++, std::int64_t{epochs()} * training_.count()));
      memory_.run(gradients);
      memory_.run(update_);

      const int done = first + size;
      if (first == 0 || step_ % steps_between_checks == 0 || done == order_.size()) {
        std::array<float, 2> totals{};
        memory_.read(Region::results, totals);
        memory_.write(Region::results, zeros);
        if (!std::isfinite(totals[0])) diverged(epoch);
        loss_sum += totals[0];
        right += totals[1];
        progress.loss = loss_sum / done;
      }
      progress.images = done;
      if (options_.on_step) options_.on_step(progress);
    });
    return {right / order_.size(), progress.loss};
  }

  std::optional<Metrics> score(const Batches& batches, const Selection& images) {
    if (images.size() == 0) return std::nullopt;
    const std::size_t classes = model_.classes.size();
    Score score;
    batches.run_passes(memory_, 1, 0, [&](int image, int /*pass*/, std::span<const float> rows) {
      for (; !rows.empty(); rows = rows.subspan(classes))
        score.add(rows.first(classes), class_of_[images.label(image++)]);
    });
    return score.metrics();
  }

  [[noreturn]] void diverged(int epoch) const {
    fail(
        "training diverged in epoch {}: the loss is no longer finite; try a learning rate well "
        "below {:g}, such as --lr {:g}, or add batchnorm",
        epoch, recipe_.peak_rate, std::min(recipe_.peak_rate / 10, 0.01));
  }

  Model::Impl& model_;
  const TrainOptions& options_;
  Recipe recipe_;
  TrainingSplit split_;
  Selection order_;  // this epoch's
  Selection test_;
  std::vector<int> class_of_;  // the model's index for each class of the data
  Batches training_;
  Batches validating_;
  Batches testing_;
  Plan update_;
  Memory memory_;
  std::int64_t step_ = 0;
};

}  // namespace convlet
