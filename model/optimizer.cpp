#include "model/optimizer.h"

#include <cmath>
#include <numbers>

#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// Half a cosine wave, as `progress` goes from 0 to 1.
double anneal(double from, double to, double progress) {
  return to + (from - to) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

/// The share of the peak rate, as PyTorch's CosineAnnealingLR and OneCycleLR give it.
double rate_share(Schedule schedule, double step, double total_steps) {
  if (schedule == Schedule::constant) return 1;
  if (schedule == Schedule::cosine) return anneal(1, 0, step / total_steps);
  constexpr double start = 1.0 / 25;
  constexpr double end = start / 10'000;
  const double peak_step = 0.3 * total_steps - 1;
  if (step < peak_step) return anneal(start, 1, step / peak_step);
  return anneal(1, end, (step - peak_step) / (total_steps - 1 - peak_step));
}

double default_rate(const OptimizerOptions& options) {
  const double rate = options.optimizer == Optimizer::sgd ? 0.1 : 0.005;
  // Only one-cycle warms up, which is what makes a high peak safe.
  return options.schedule == Schedule::one_cycle ? rate : rate / 5;
}

}  // namespace

UpdateRule::UpdateRule(const OptimizerOptions& options, bool fine_tuning)
    : optimizer(options.optimizer),
      schedule(options.schedule),
      peak_rate(options.learning_rate.value_or(default_rate(options) / (fine_tuning ? 25 : 1))),
      momentum(options.momentum),
      weight_decay(options.weight_decay.value_or(optimizer == Optimizer::adamw ? 0.01 : 0)),
      seed(options.seed) {
  if (!(peak_rate >= 0 && std::isfinite(peak_rate)))
    fail_option("learning_rate", "the learning rate must be a number from 0 up, not {}", peak_rate);
  if (!(weight_decay >= 0 && std::isfinite(weight_decay)))
    fail_option("weight_decay", "the weight decay must be a number from 0 up, not {}",
                weight_decay);
  if (!(momentum >= 0 && momentum < 1))
    fail_option("momentum", "momentum must be from 0 to below 1, not {}", momentum);
  if (momentum > 0 && optimizer != Optimizer::sgd)
    fail_option(
        "momentum",
        "momentum is for SGD, since Adam has its own; choose the optimizer sgd, or leave it out");
}

Graph UpdateRule::update_graph(int parameter_size, Region gradients) const {
  Graph graph;
  graph.current_layer = "optimizer";
  graph.current_phase = Phase::update;
  const TensorType flat = TensorType::vector(parameter_size);
  std::vector inputs{graph.input(flat, {Region::parameters}), graph.input(flat, {gradients}),
                     graph.step_state()};
  std::vector<Location> updated{{Region::parameters}};
  for (int i = 0; i < buffers(); ++i) {
    updated.push_back({Region::optimizer, buffer_offset(i, parameter_size)});
    inputs.push_back(graph.input(flat, updated.back()));
  }

  const Op op = optimizer == Optimizer::sgd    ? Op{op::Sgd{momentum, weight_decay}}
                : optimizer == Optimizer::adam ? Op{op::Adam{.weight_decay = weight_decay}}
                                               : Op{op::Adam{.decoupled_decay = weight_decay}};
  const std::vector<Value> outputs = graph.emit_many(op, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) graph.place(outputs[i], updated[i]);
  return graph;
}

StepState UpdateRule::state_at(std::int64_t step, std::int64_t total_steps) const {
  const auto done = static_cast<double>(step);
  return {.seed = seed,
          .step = static_cast<std::uint32_t>(step),
          .learning_rate = peak_rate * rate_share(schedule, done, static_cast<double>(total_steps)),
          .mean_correction = 1 - std::pow(op::Adam::beta1, done + 1),
          .variance_correction = 1 - std::pow(op::Adam::beta2, done + 1)};
}

}  // namespace convlet
