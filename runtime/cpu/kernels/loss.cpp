// Softmax and the losses, a sample at a time.
#include <cmath>

#include "runtime/cpu/kernels/kernel.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// Calls work(sample, its row of input 0, the number of classes).
void for_each_sample(const Call& call, const auto& work) {
  const TensorType& type = call.problem.inputs[0];
  for_ranges(call.pool, type.n, type.c, [&](Range samples) {
    for (int n = samples.first; n < samples.end; ++n) work(n, input(call, 0) + n * type.c, type.c);
  });
}

int largest(const float* row, int size) {
  int best = 0;
  for (int c = 1; c < size; ++c) best = row[c] > row[best] ? c : best;
  return best;
}

/// Σ exp(row − shift). The terms are kept in `terms`, unless that is null.
float sum_of_exps(const float* row, int size, float shift, float* terms) {
  float sum = 0;
  for (int c = 0; c < size; c += lanes) {
    const Packet term = pexp<Packet>(load(row + c) - shift);
    if (terms != nullptr) store(terms + c, term, size - c);
    for (int i = 0; i < std::min(lanes, size - c); ++i) sum += term[i];
  }
  return sum;
}

void softmax(const Call& call) {
  for_each_sample(call, [&](int n, const float* logits, int classes) {
    float* p = output(call) + n * classes;
    const float sum = sum_of_exps(logits, classes, logits[largest(logits, classes)], p);
    for (int c = 0; c < classes; ++c) p[c] /= sum;
  });
}

void cross_entropy(const Call& call) {
  for_each_sample(call, [&](int n, const float* logits, int classes) {
    const float* targets = input(call, 1) + n * classes;
    const int best = largest(logits, classes);
    const double sum = sum_of_exps(logits, classes, logits[best], nullptr);
    const auto log_sum = static_cast<float>(std::log(sum));
    float loss = 0;
    for (int c = 0; c < classes; ++c) loss += targets[c] * (log_sum + (logits[best] - logits[c]));
    output(call)[2 * n] = loss;
    output(call)[2 * n + 1] = best == input<std::int32_t>(call, 2)[n] ? 1 : 0;
  });
}

void cross_entropy_grad(const Call& call) {
  const auto scale = static_cast<float>(op_of<op::CrossEntropyGrad>(call.problem).scale);
  for_each_sample(call, [&](int n, const float* p, int classes) {
    const float* targets = input(call, 1) + n * classes;
    float weight = 0;
    for (int c = 0; c < classes; ++c) weight += targets[c];
    for (int c = 0; c < classes; ++c)
      output(call)[n * classes + c] = (weight * p[c] - targets[c]) * scale;
  });
}

/// log(1 + exp(x)), which cannot overflow.
double softplus(double x) { return (x > 0 ? x : 0) + std::log1p(std::exp(x > 0 ? -x : x)); }

void binary_cross_entropy(const Call& call) {
  for_each_sample(call, [&](int n, const float* logits, int labels) {
    const float* targets = input(call, 1) + n * labels;
    double loss = 0, right = 0;
    for (int c = 0; c < labels; ++c) {
      loss += softplus(logits[c]) - targets[c] * logits[c];
      right += (logits[c] > 0) == (targets[c] > 0.5F) ? 1 : 0;
    }
    output(call)[2 * n] = static_cast<float>(loss / labels);
    output(call)[2 * n + 1] = static_cast<float>(right / labels);
  });
}

void gaussian_nll(const Call& call) {
  for_each_sample(call, [&](int n, const float* outputs, int width) {
    const int count = width / 2;
    double loss = 0, squares = 0;
    for (int c = 0; c < count; ++c) {
      const double noise = softplus(outputs[count + c]) + op::GaussianNll::least_noise;
      const double error = input(call, 1)[n * count + c] - outputs[c], z = error / noise;
      loss += std::log(noise) + z * z / 2 + op::GaussianNll::half_log_two_pi;
      squares += error * error;
    }
    output(call)[2 * n] = static_cast<float>(loss / count);
    output(call)[2 * n + 1] = static_cast<float>(1 - squares / count);
  });
}

void gaussian_nll_grad(const Call& call) {
  const auto& op = op_of<op::GaussianNllGrad>(call.problem);
  for_each_sample(call, [&](int n, const float* outputs, int width) {
    const int count = width / 2;
    float* gradient = output(call) + n * width;
    for (int c = 0; c < count; ++c) {
      const double s = outputs[count + c], noise = softplus(s) + op::GaussianNll::least_noise;
      const double z = (input(call, 1)[n * count + c] - outputs[c]) / noise;
      const double weight = op.weighted ? op.scale : op.scale / noise;
      gradient[c] = static_cast<float>(weight * -z);
      gradient[count + c] = static_cast<float>(weight * (1 - z * z) / (1 + std::exp(-s)));
    }
  });
}

}  // namespace

// No kernel: on the CPU, PassStatistics reads the probabilities and sums them in double precision.
void offer(const op::Tally& /*op*/, Offers& /*offers*/) {}
void offer(const op::Softmax& /*op*/, Offers& offers) {
  const TensorType& logits = offers.problem.inputs[0];
  if (logits.h * logits.w > 1) return offer_pixel_softmax(offers);
  if (offers.problem.fused.empty()) offers.add("vector", softmax);
}
void offer(const op::CrossEntropy& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", cross_entropy);
}
void offer(const op::CrossEntropyGrad& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", cross_entropy_grad);
}
void offer(const op::BinaryCrossEntropy& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("plain", binary_cross_entropy);
}
void offer(const op::GaussianNll& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("plain", gaussian_nll);
}
void offer(const op::GaussianNllGrad& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("plain", gaussian_nll_grad);
}

}  // namespace convlet::cpu::CONVLET_ISA
