// Batch norm and its gradients. With an activation fused, the gradients find that activation's
// input again from x, so nothing between the two is ever stored.
#include "runtime/cpu/kernels/activations.h"
#include "runtime/cpu/kernels/columns.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// One pass. Values are taken relative to a rough mean, or the variance would be the small
/// difference of two large sums.
void batch_stats(const Call& call) {
  const TensorType& type = call.problem.inputs[0];
  const float* x = input(call, 0);
  float* mean = output(call, 0);
  const int probes = std::min(type.rows(), 31);
  for (int c = 0; c < type.c; c += lanes) {
    Packet sum = broadcast(0);
    for (int i = 0; i < probes; ++i)
      sum += load(x + part_of(type.rows(), i, probes).first * type.c + c);
    store(mean + c, sum / static_cast<float>(probes), type.c - c);
  }
  sum_columns(
      call, [=](int c) { return load(mean + c); },
      [=](Packet rough_mean, int i) {
        const Packet offset = load(x + i) - rough_mean;
        return TwoPackets{offset, offset * offset};
      },
      [&](int c, const TwoPackets& sums) {
        const auto count = static_cast<float>(type.rows());
        const Packet offset = sums.first / count;
        store(mean + c, load(mean + c) + offset, type.c - c);
        store(output(call, 1) + c, Bounds{.low = 0}(sums.second / count - offset * offset),
              type.c - c);
      });
}

/// Normalizes a packet of channels. The forward and backward passes both use it, so they agree on
/// which values a relu passes.
struct Normalizer {
  Packet mean, scale, bias;

  Packet operator()(Packet x) const { return pmadd<Packet>(x - mean, scale, bias); }
};

/// The indices of these tensors among a call's inputs. Any but the variance may be absent.
struct NormalizerInputs {
  std::size_t mean, variance, weight, bias;
};

Normalizer normalizer_of(const Call& call, NormalizerInputs inputs, double epsilon, int c) {
  const auto of = [&](std::size_t k) {
    return input(call, k) != nullptr ? load(input(call, k) + c) : broadcast(0);
  };
  return {of(inputs.mean),
          of(inputs.weight) * inverse_deviation(input(call, inputs.variance) + c, epsilon),
          of(inputs.bias)};
}

const op::Activate* activation_of(const Problem& problem) {
  const auto* grad = problem.find<op::ActivateGrad>();
  return grad != nullptr ? &grad->activation : problem.find<op::Activate>();
}

void batch_norm(const Call& call) {
  const float* x = input(call, 0);
  const double epsilon = op_of<op::BatchNorm>(call.problem).epsilon;
  with_activation(activation_of(call.problem), [&](const auto& activation) {
    map_columns(
        call,
        [&](int c) {
          return normalizer_of(call, {.mean = 1, .variance = 2, .weight = 3, .bias = 4}, epsilon,
                               c);
        },
        [=](const Normalizer& normalize, int i) { return activation(normalize(load(x + i))); });
  });
}

void batch_norm_grad_weights(const Call& call) {
  const float* dy = input(call, 0);
  const float* x = input(call, 1);
  const double epsilon = op_of<op::BatchNormGradWeights>(call.problem).epsilon;
  with_activation(activation_of(call.problem), [&](const auto& activation) {
    sum_columns(
        call,
        [&](int c) {
          return normalizer_of(call, {.mean = 2, .variance = 3, .weight = 4, .bias = 5}, epsilon,
                               c);
        },
        [=](const Normalizer& normalize, int i) {
          const Packet gradient = activation.backward(load(dy + i), normalize(load(x + i)));
          return TwoPackets{gradient * (load(x + i) - normalize.mean), gradient};
        },
        [&](int c, const TwoPackets& sums) {
          const int left = call.problem.inputs[0].c - c;
          store(output(call, 0) + c, sums.first * inverse_deviation(input(call, 3) + c, epsilon),
                left);
          store(output(call, 1) + c, sums.second, left);
        });
  });
}

void batch_norm_grad_input(const Call& call) {
  struct Terms {
    Normalizer normalize;
    Packet through_mean, through_variance;
  };
  const float* dy = input(call, 0);
  const float* x = input(call, 3);
  const auto& op = op_of<op::BatchNormGradInput>(call.problem);
  const auto normalizer = [&](int c) {
    return normalizer_of(call, {.mean = 4, .variance = 1, .weight = 2, .bias = 7}, op.epsilon, c);
  };
  if (x == nullptr)
    return map_columns(call, normalizer, [=](const Normalizer& normalize, int i) {
      return load(dy + i) * normalize.scale;
    });

  const float share =
      1 / static_cast<float>(op.batch_rows > 0 ? op.batch_rows : call.problem.inputs[0].rows());
  const auto terms = [&](int c) {
    return Terms{
        normalizer(c), load(input(call, 6) + c) * share,
        load(input(call, 5) + c) * inverse_deviation(input(call, 1) + c, op.epsilon) * share};
  };
  with_activation(activation_of(call.problem), [&](const auto& activation) {
    map_columns(call, terms, [=](const Terms& t, int i) {
      const Packet gradient = activation.backward(load(dy + i), t.normalize(load(x + i)));
      return (gradient - t.through_mean - (load(x + i) - t.normalize.mean) * t.through_variance) *
             t.normalize.scale;
    });
  });
}

template <class Fusable>
void offer_with_activation(Offers& offers, Offers::Function run) {
  if (offers.problem.fuses_at_most<Fusable>() &&
      with_activation(activation_of(offers.problem), [](const auto& /*activation*/) {}))
    offers.add("vector", run);
}

}  // namespace

void offer(const op::BatchStats& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", batch_stats);
}
void offer(const op::BatchNorm& /*op*/, Offers& offers) {
  offer_with_activation<op::Activate>(offers, batch_norm);
}
void offer(const op::BatchNormGradWeights& /*op*/, Offers& offers) {
  offer_with_activation<op::ActivateGrad>(offers, batch_norm_grad_weights);
}
void offer(const op::BatchNormGradInput& /*op*/, Offers& offers) {
  offer_with_activation<op::ActivateGrad>(offers, batch_norm_grad_input);
}

}  // namespace convlet::cpu::CONVLET_ISA
