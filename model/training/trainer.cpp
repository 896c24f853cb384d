#include "convlet/trainer.h"

#include <cmath>

#include "model/training/steps.h"
#include "model/training/targets.h"
#include "runtime/system/fail.h"

namespace convlet {

struct Trainer::Impl {
  Model model;
  Recipe recipe;
  OpenDevice open;
  std::set<int> batch_sizes{};  // that the engine has plans for
  std::optional<Engine> engine{};
  std::vector<float> optimizer_state{};  // while there is no engine
  std::int64_t steps = 0;

  void fetch_weights() {
    if (!engine) return;
    WeightValues values = model.impl().values;
    values.read_from(engine->memory);
    if (!values.all_finite())
      throw Diverged(
          "training diverged: the weights are no longer finite; lower the learning rate");
    model.impl().values = std::move(values);
  }

  void plan_for(int batch_size) {
    fetch_weights();
    if (engine) {
      optimizer_state.resize(engine->memory.size(Region::optimizer));
      engine->memory.read(Region::optimizer, optimizer_state);
      engine.reset();
    }
    constexpr std::size_t most_sizes = 4;
    std::set<int> sizes = std::exchange(batch_sizes, {});
    if (sizes.size() == most_sizes) sizes.clear();
    sizes.insert(batch_size);
    const TrainingSizes wanted{
        .batch_size = *sizes.rbegin(), .batches = sizes, .pixels = DType::f32};
    engine.emplace(Engine::start(
        training_workload(model.impl(), recipe, wanted, open.options.split_batchnorm), open));
    model.impl().load_into(engine->memory);
    engine->memory.write(Region::optimizer, std::exchange(optimizer_state, {}));
    batch_sizes = std::move(sizes);
  }
};

Trainer::Trainer(Model model, const TrainerOptions& options)
    : impl_(new Impl{std::move(model),
                     Recipe({.optimizer = options.optimizer,
                             .learning_rate = options.learning_rate,
                             .momentum = options.momentum,
                             .weight_decay = options.weight_decay,
                             .schedule = Schedule::constant,
                             .seed = options.seed}),
                     open_device(options.device)}) {}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

Metrics Trainer::step(const Tensor& images, std::span<const int> labels,
                      std::optional<double> learning_rate) try {
  Model::Impl& model = impl_->model.impl();
  const Architecture& architecture = model.architecture;
  model.check_images(images);
  const int size = static_cast<int>(images.shape()[0]);
  if (size == 0 || size != std::ssize(labels))
    fail("a step needs images, and a label for each, not {} and {}", size, labels.size());
  for (const int label : labels)
    if (label < 0 || label >= architecture.classes)
      fail("a label is {}, but must be from 0 to {}", label, architecture.classes - 1);
  StepState state = impl_->recipe.state_at(impl_->steps, 1);
  state.learning_rate = learning_rate.value_or(state.learning_rate);
  if (!(state.learning_rate >= 0 && std::isfinite(state.learning_rate)))
    fail("the learning rate must be a number from 0 up, not {}", state.learning_rate);
  if (!impl_->batch_sizes.contains(size)) impl_->plan_for(size);

  Engine& engine = *impl_->engine;
  std::array<float, 2> totals{};
  engine.memory.write(Region::results, totals);
  const Feed feed = Feed::of(view_of(images));
  train_step(engine, state, labels, Targets(labels, architecture.classes, {}).of(labels),
             [&](int first, int count) { feed.write(engine.memory, first, count); });
  engine.memory.read(Region::results, totals);
  ++impl_->steps;
  model.calibration.reset();
  if (!std::isfinite(totals[0]))
    throw Diverged("training diverged: the loss is no longer finite; lower the learning rate");
  return {1.0 * totals[1] / size, 1.0 * totals[0] / size};
} catch (const DeviceError& error) {
  fail_while_running(error);
}

const Model& Trainer::model() try {
  impl_->fetch_weights();
  return impl_->model;
} catch (const DeviceError& error) {
  fail_while_running(error);
}

const DeviceInfo& Trainer::device() const { return impl_->open.info; }

}  // namespace convlet
