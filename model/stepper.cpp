#include "model/stepper.h"

#include <cmath>

#include "runtime/system/fail.h"

namespace convlet {
namespace {

[[noreturn]] void fail_diverged(const char* what) {
  throw Diverged(error_from(ErrorKind::diverged, "training diverged: {} no longer finite; lower {}",
                            what, option("learning_rate")));
}

}  // namespace

void Stepper::fetch_weights() try {
  if (!engine_) return;
  WeightValues values = model_.values;
  values.read_from(engine_->memory);
  if (!values.all_finite()) fail_diverged("the weights are");
  model_.values = std::move(values);
} catch (const DeviceError& error) {
  open_.fail_while_running(error);
}

Engine& Stepper::engine_for(int batch_size, DType pixels) {
  if (engine_ && pixels == pixels_ && batch_sizes_.contains(batch_size)) return *engine_;
  fetch_weights();
  if (engine_) {
    optimizer_state_.resize(engine_->memory.size(Region::optimizer));
    engine_->memory.read(Region::optimizer, optimizer_state_);
    engine_.reset();
  }
  constexpr std::size_t most_sizes = 4;
  std::set<int> sizes = std::exchange(batch_sizes_, {});
  if (sizes.size() == most_sizes) sizes.clear();
  sizes.insert(batch_size);
  const TrainingSizes wanted{.batch_size = *sizes.rbegin(), .batches = sizes, .pixels = pixels};
  Engine& engine = engine_.emplace(Engine::start(
      training_workload(model_, recipe_, wanted, open_.options.split_batchnorm), open_));
  model_.load_into(engine.memory);
  engine.memory.write(Region::optimizer, std::exchange(optimizer_state_, {}));
  batch_sizes_ = std::move(sizes);
  pixels_ = pixels;
  return engine;
}

StepScores Stepper::step(const ImageView& images, std::span<const int> labels,
                         std::optional<double> learning_rate) {
  const int classes = model_.architecture.outputs;
  if (images.count == 0 || images.count != labels.size())
    fail("a step needs images, and a label for each, not {} and {}", images.count, labels.size());
  for (const int label : labels)
    if (label < 0 || label >= classes)
      fail("a label is {}, but must be from 0 to {}", label, classes - 1);
  return step(images, class_targets(labels, std::vector(classes, 1.0)), learning_rate);
}

StepScores Stepper::step(const ImageView& images, const BatchTargets& targets,
                         std::optional<double> learning_rate) try {
  model_.check_images(images);
  const Feed feed = Feed::of(images);
  StepState state = recipe_.state_at(steps_, 1);
  state.learning_rate = learning_rate.value_or(state.learning_rate);
  if (!(state.learning_rate >= 0 && std::isfinite(state.learning_rate)))
    fail_option("learning_rate", "the learning rate must be a number from 0 up, not {}",
                state.learning_rate);

  Engine& engine = engine_for(feed.count, feed.pixels);
  std::array<float, 2> totals{};
  engine.memory.write(Region::results, totals);
  train_step(engine, state, feed.count, targets,
             [&](int first, int count) { feed.write(engine.memory, first, count); });
  engine.memory.read(Region::results, totals);
  ++steps_;
  if (!std::isfinite(totals[0])) fail_diverged("the loss is");
  return {1.0 * totals[0] / feed.count, 1.0 * totals[1] / feed.count};
} catch (const DeviceError& error) {
  open_.fail_while_running(error);
}

}  // namespace convlet
