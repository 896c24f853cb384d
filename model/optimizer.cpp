#include "model/optimizer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "model/muon.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// Half a cosine wave, as `progress` goes from 0 to 1.
double anneal(double from, double to, double progress) {
  return to + (from - to) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

/// The share of the peak rate. Cosine and one-cycle are PyTorch's CosineAnnealingLR and OneCycleLR.
double rate_share(Schedule schedule, double step, double total_steps) {
  if (schedule == Schedule::constant) return 1;
  if (schedule == Schedule::cosine) return anneal(1, 0, step / total_steps);
  if (schedule == Schedule::trapezoid) {
    const double progress = (step + 0.5) / total_steps;
    return std::min({progress / 0.05, 1.0, (1 - progress) / 0.65});
  }
  constexpr double start = 1.0 / 25;
  constexpr double end = start / 10'000;
  const double peak_step = 0.3 * total_steps - 1;
  if (step < peak_step) return anneal(start, 1, step / peak_step);
  return anneal(1, end, (step - peak_step) / (total_steps - 1 - peak_step));
}

double default_rate(const OptimizerOptions& options) {
  const double rate = options.optimizer == Optimizer::sgd    ? 0.1
                      : options.optimizer == Optimizer::muon ? 0.02
                                                             : 0.005;
  // Warming up is what makes a high peak safe.
  const bool warms_up =
      options.schedule == Schedule::one_cycle || options.schedule == Schedule::trapezoid;
  return warms_up ? rate : rate / 5;
}

double default_decay(Optimizer optimizer) {
  return optimizer == Optimizer::adamw ? 0.01 : optimizer == Optimizer::muon ? 0.1 : 0;
}

/// Emits the updates of stretches of the flat buffer of parameters.
struct Updates {
  Graph& graph;
  Region gradients;
  int parameter_size;

  /// `op` is Sgd or Adam, with so many buffers.
  void elementwise(const Op& op, int buffers, int offset, int size) const {
    const TensorType flat = TensorType::vector(size);
    std::vector<Location> updated{{Region::parameters, offset}};
    std::vector inputs{graph.input(flat, updated[0]), graph.input(flat, {gradients, offset}),
                       graph.step_state()};
    for (int i = 0; i < buffers; ++i) {
      updated.push_back({Region::optimizer, UpdateRule::buffer_offset(i, parameter_size) + offset});
      inputs.push_back(graph.input(flat, updated.back()));
    }
    const std::vector<Value> outputs = graph.emit_many(op, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) graph.place(outputs[i], updated[i]);
  }

  /// Muon for the hidden layers' matrices, and AdamW for the rest. Only matrices decay.
  void muon(const std::vector<Weight>& weights, double weight_decay) const {
    const auto last_matrix = std::find_if(weights.rbegin(), weights.rend(), [](const Weight& one) {
      return one.type.layout != Layout::vector;
    });
    for (const Weight& weight : weights) {
      if (weight.location.region != Region::parameters) continue;
      const bool is_matrix = weight.type.layout != Layout::vector;
      if (is_matrix && &weight != &*last_matrix)
        emit_muon_step(graph, weight, gradients, weight_decay);
      else
        elementwise(op::Adam{.decoupled_decay = is_matrix ? weight_decay : 0}, 2,
                    weight.location.offset, weight.type.size());
    }
  }
};

}  // namespace

UpdateRule::UpdateRule(const OptimizerOptions& options, bool fine_tuning)
    : optimizer(options.optimizer),
      schedule(options.schedule),
      peak_rate(options.learning_rate.value_or(default_rate(options) / (fine_tuning ? 25 : 1))),
      momentum(options.momentum),
      weight_decay(options.weight_decay.value_or(default_decay(optimizer))),
      seed(options.seed) {
  if (!(peak_rate >= 0 && std::isfinite(peak_rate)))
    fail_option("learning_rate", "the learning rate must be a number from 0 up, not {}", peak_rate);
  if (!(weight_decay >= 0 && std::isfinite(weight_decay)))
    fail_option("weight_decay", "the weight decay must be a number from 0 up, not {}",
                weight_decay);
  if (!(momentum >= 0 && momentum < 1))
    fail_option("momentum", "momentum must be from 0 to below 1, not {}", momentum);
  if (momentum > 0 && optimizer != Optimizer::sgd)
    fail_option("momentum",
                "momentum is for SGD, since Adam and Muon have their own; choose the optimizer "
                "sgd, or leave it out");
}

Graph UpdateRule::update_graph(const Network& network, Region gradients) const {
  Graph graph;
  graph.current_layer = "optimizer";
  graph.current_phase = Phase::update;
  const Updates updates{graph, gradients, network.parameter_size};
  if (optimizer == Optimizer::muon) {
    updates.muon(network.weights, weight_decay);
    return graph;
  }
  const Op op = optimizer == Optimizer::sgd    ? Op{op::Sgd{momentum, weight_decay}}
                : optimizer == Optimizer::adam ? Op{op::Adam{.weight_decay = weight_decay}}
                                               : Op{op::Adam{.decoupled_decay = weight_decay}};
  updates.elementwise(op, buffers(), 0, network.parameter_size);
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
