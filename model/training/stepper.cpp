#include "model/training/stepper.h"

#include <cmath>

#include "data/image_view.h"
#include "data/pixel_types.h"
#include "model/objectives/classification.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

[[noreturn]] void fail_diverged(const char* what) {
  throw Diverged(error_from(ErrorKind::diverged, "training diverged: {} no longer finite; lower {}",
                            what, option("learning_rate")));
}

/// Whether a row has at least three values other than 0 and 1.
bool has_measurements(std::span<const std::uint8_t> row, DType dtype) {
  std::ptrdiff_t count = 0;
  with_values(dtype, row, [&](auto values) {
    count = std::ranges::count_if(values, [](auto value) { return value != 0 && value != 1; });
  });
  return count >= 3;
}

}  // namespace

// Augmentation makes images without end, and rows of a few values repeat by chance. But a held-out
// sample that is trained on must always be noted.
void Stepper::note_samples(const ImageView& images) {
  constexpr std::size_t most_noted = 1'000'000;
  const bool are_rows = images.shape.height * images.shape.width == 1;
  Pixels scratch;
  for (std::size_t i = 0; i < images.count; ++i) {
    const std::span<const std::uint8_t> pixels = pixels_of(images, i, 1, scratch);
    const std::uint64_t key = hash_of_inputs(pixels, dtype_of(images.type));
    if (model_.record.held_out.contains(key) ||
        (trained_on_.size() < most_noted &&
         (!are_rows || has_measurements(pixels, dtype_of(images.type)))))
      trained_on_.insert(key);
  }
}

void Stepper::fetch_weights() try {
  if (!engine_) return;
  SplitRecord& record = model_.record;
  record.trained = record.trained.with(KeySet({trained_on_.begin(), trained_on_.end()}));
  record.held_out = record.held_out.without(record.trained);
  WeightValues values = model_.values;
  values.read_from(engine_->memory);
  if (!values.all_finite()) fail_diverged("the weights are");
  model_.values = std::move(values);
} catch (const DeviceError& error) {
  fail_while_running(error);
}

Engine& Stepper::engine_for(int batch_size) {
  if (engine_ && batch_sizes_.contains(batch_size)) return *engine_;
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
  const TrainingSizes wanted{.batch_size = *sizes.rbegin(), .batches = sizes, .pixels = DType::f32};
  Engine& engine = engine_.emplace(Engine::start(
      training_workload(model_, recipe_, wanted, open_.options.split_batchnorm), open_));
  model_.load_into(engine.memory);
  engine.memory.write(Region::optimizer, std::exchange(optimizer_state_, {}));
  batch_sizes_ = std::move(sizes);
  return engine;
}

Metrics Stepper::step(const Tensor& images, std::span<const int> labels,
                      std::optional<double> learning_rate) {
  const ImageView view = model_.view_of(images);
  const int classes = model_.architecture.outputs;
  if (model_.kind() != ObjectiveKind::classification)
    fail("the model is for {}, and takes no classes; call step_on_targets",
         to_string(model_.kind()));
  if (view.count == 0 || view.count != labels.size())
    fail("a step needs images, and a label for each, not {} and {}", view.count, labels.size());
  for (const int label : labels)
    if (label < 0 || label >= classes)
      fail("a label is {}, but must be from 0 to {}", label, classes - 1);
  return step(view, class_targets(labels, std::vector(classes, 1.0)), learning_rate);
}

Metrics Stepper::step_on_targets(const Tensor& images, std::span<const float> targets,
                                 std::optional<double> learning_rate) {
  const ImageView view = model_.view_of(images);
  const std::size_t width = model_.classes.names.size();
  if (model_.kind() == ObjectiveKind::classification) fail("the model takes classes; call step");
  if (view.count == 0 || view.count * width != targets.size())
    fail("a step needs images, and {} targets for each, not {} and {}", width, view.count,
         targets.size());
  BatchTargets batch{{targets.begin(), targets.end()}};
  if (model_.kind() == ObjectiveKind::regression)
    batch.rows = model_.target_scale.standardized(std::move(batch.rows));
  return step(view, batch, learning_rate);
}

Metrics Stepper::step(const ImageView& images, const BatchTargets& targets,
                      std::optional<double> learning_rate) try {
  if (!model_.members.empty())
    fail("{} is an ensemble, and a Trainer takes one network; use train", model_.name);
  model_.check_images(images);
  const Feed feed = Feed::of(images);
  StepState state = recipe_.state_at(steps_, 1);
  state.learning_rate = learning_rate.value_or(state.learning_rate);
  if (!(state.learning_rate >= 0 && std::isfinite(state.learning_rate)))
    fail_option("learning_rate", "the learning rate must be a number from 0 up, not {}",
                state.learning_rate);

  Engine& engine = engine_for(feed.count);
  std::array<float, 2> totals{};
  engine.memory.write(Region::results, totals);
  train_step(engine, state, feed.count, targets,
             [&](int first, int count) { feed.write(engine.memory, first, count); });
  engine.memory.read(Region::results, totals);
  ++steps_;
  model_.forget_fits();
  note_samples(images);
  if (!std::isfinite(totals[0])) fail_diverged("the loss is");
  return {1.0 * totals[1] / feed.count, 1.0 * totals[0] / feed.count};
} catch (const DeviceError& error) {
  fail_while_running(error);
}

}  // namespace convlet
