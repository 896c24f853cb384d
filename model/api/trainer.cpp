#include "convlet/trainer.h"

#include "model/api/access.h"
#include "model/training/stepper.h"

namespace convlet {

struct Trainer::Impl {
  Impl(Model own, const TrainerOptions& options)
      : model(std::move(own)),
        stepper(state_of(model),
                Recipe({.optimizer = options.optimizer,
                        .learning_rate = options.learning_rate,
                        .momentum = options.momentum,
                        .weight_decay = options.weight_decay,
                        .schedule = Schedule::constant,
                        .seed = options.seed}),
                options.device) {}

  Model model;
  Stepper stepper;
};

Trainer::Trainer(Model model, const TrainerOptions& options)
    : impl_(std::make_unique<Impl>(std::move(model), options)) {}
Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

Metrics Trainer::step(const Tensor& images, std::span<const int> labels,
                      std::optional<double> learning_rate) {
  return impl_->stepper.step(images, labels, learning_rate);
}

Metrics Trainer::step_on_targets(const Tensor& images, std::span<const float> targets,
                                 std::optional<double> learning_rate) {
  return impl_->stepper.step_on_targets(images, targets, learning_rate);
}

const Model& Trainer::model() {
  impl_->stepper.fetch_weights();
  return impl_->model;
}

const DeviceInfo& Trainer::device() const { return impl_->stepper.device(); }

}  // namespace convlet
