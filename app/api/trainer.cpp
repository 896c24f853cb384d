#include "convlet/trainer.h"

#include <algorithm>
#include <unordered_set>

#include "app/api/access.h"
#include "app/tasks/fitting.h"
#include "app/tasks/results.h"
#include "data/image_view.h"
#include "data/pixel_types.h"
#include "model/stepper.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// Whether a row has at least three values other than 0 and 1.
bool has_measurements(std::span<const std::uint8_t> row, DType dtype) {
  std::ptrdiff_t count = 0;
  with_values(dtype, row, [&](auto values) {
    count = std::ranges::count_if(values, [](auto value) { return value != 0 && value != 1; });
  });
  return count >= 3;
}

}  // namespace

struct Trainer::Impl {
  Impl(Model own, const TrainerOptions& options)
      : model(std::move(own)),
        stepper(state_of(model),
                UpdateRule({.optimizer = options.optimizer,
                            .learning_rate = options.learning_rate,
                            .momentum = options.momentum,
                            .weight_decay = options.weight_decay,
                            .schedule = Schedule::constant,
                            .seed = options.seed}),
                options.device) {}

  // Augmentation makes images without end, and rows of a few values repeat by chance. But a
  // held-out sample that is trained on must always be noted.
  void note_samples(const ImageView& images) {
    constexpr std::size_t most_noted = 1'000'000;
    const bool are_rows = images.shape.height * images.shape.width == 1;
    Pixels scratch;
    for (std::size_t i = 0; i < images.count; ++i) {
      const std::span<const std::uint8_t> pixels = pixels_of(images, i, 1, scratch);
      const std::uint64_t key = hash_of_inputs(pixels, dtype_of(images.type));
      if (state_of(model).record.held_out.contains(key) ||
          (trained_on.size() < most_noted &&
           (!are_rows || has_measurements(pixels, dtype_of(images.type)))))
        trained_on.insert(key);
    }
  }

  Metrics step(const ImageView& images, const auto& targets, std::optional<double> learning_rate) {
    ModelState& state = state_of(model);
    if (!state.members.empty())
      fail("{} is an ensemble, and a Trainer takes one network; use train", state.name);
    const StepScores scores = stepper.step(images, targets, learning_rate);
    note_samples(images);
    Metrics metrics{.nll = scores.loss};
    metrics.*state.task().results.score_field = scores.score;
    return metrics;
  }

  Model model;
  Stepper stepper;
  std::unordered_set<std::uint64_t> trained_on;  // keys of samples
};

Trainer::Trainer(Model model, const TrainerOptions& options)
    : impl_(std::make_unique<Impl>(std::move(model), options)) {
  state_of(impl_->model).refuse_if_per_pixel("a Trainer", "use train");
}
Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

Metrics Trainer::step(const Tensor& images, std::span<const int> labels,
                      std::optional<double> learning_rate) {
  const ModelState& state = state_of(impl_->model);
  if (!state.objective->ends_with_softmax())
    fail("the model is for {}, and takes no class indices; pass its targets as floats",
         to_string(state.kind()));
  return impl_->step(state.view_of(images), labels, learning_rate);
}

Metrics Trainer::step(const Tensor& images, std::span<const float> targets,
                      std::optional<double> learning_rate) {
  const ModelState& state = state_of(impl_->model);
  const ImageView view = state.view_of(images);
  const std::size_t width = state.targets.names.size();
  if (state.objective->ends_with_softmax())
    fail("the model is a classifier; pass its labels as ints");
  if (view.count == 0 || view.count * width != targets.size())
    fail("a step needs images, and {} targets for each, not {} and {}", width, view.count,
         targets.size());
  const BatchTargets batch{state.task().training.encode(state, {targets.begin(), targets.end()})};
  return impl_->step(view, batch, learning_rate);
}

const Model& Trainer::model() {
  if (impl_->stepper.steps() == 0) return impl_->model;
  impl_->stepper.fetch_weights();
  ModelState& state = state_of(impl_->model);
  state.forget_fits();
  SplitRecord& record = state.record;
  record.trained =
      record.trained.with(KeySet({impl_->trained_on.begin(), impl_->trained_on.end()}));
  record.held_out = record.held_out.without(record.trained);
  return impl_->model;
}

const DeviceInfo& Trainer::device() const { return impl_->stepper.device(); }

}  // namespace convlet
