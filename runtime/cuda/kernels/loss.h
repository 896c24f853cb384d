// Probabilities, the losses and the tally of MC dropout, with one thread for each sample.
#pragma once

#include "runtime/cuda/kernels/portable.h"

namespace convlet::cuda {

/// One sample's logits, with the largest taken out so that exp cannot overflow.
struct ShiftedRow {
  const float* row;
  int best = 0;
  float sum = 0;

  CONVLET_DEVICE ShiftedRow(const float* logits, int classes) : row(logits) {
    for (int c = 1; c < classes; ++c) best = row[c] > row[best] ? c : best;
    for (int c = 0; c < classes; ++c) sum += exponential((*this)[c]);
  }
  CONVLET_DEVICE float operator[](int c) const { return row[c] - row[best]; }
};

struct Softmax {
  const float* logits;
  float* p;
  int classes;

  CONVLET_DEVICE void at(int sample) const {
    const ShiftedRow row(logits + sample * classes, classes);
    for (int c = 0; c < classes; ++c) p[sample * classes + c] = exponential(row[c]) / row.sum;
  }
};

struct CrossEntropy {
  const float* logits;
  const float* targets;
  const std::int32_t* labels;
  float* results;
  int classes;

  CONVLET_DEVICE void at(int sample) const {
    const ShiftedRow row(logits + sample * classes, classes);
    const float log_sum = logarithm(row.sum);
    float loss = 0;
    for (int c = 0; c < classes; ++c) loss += targets[sample * classes + c] * (log_sum - row[c]);
    results[2 * sample] = loss;
    results[2 * sample + 1] = row.best == labels[sample] ? 1 : 0;
  }
};

struct CrossEntropyGrad {
  const float* p;
  const float* targets;
  float* dlogits;
  int classes;
  float scale;

  CONVLET_DEVICE void at(int sample) const {
    const int first = sample * classes;
    float weight = 0;
    for (int i = first; i < first + classes; ++i) weight += targets[i];
    for (int i = first; i < first + classes; ++i) dlogits[i] = (weight * p[i] - targets[i]) * scale;
  }
};

/// log(1 + exp(x)), which cannot overflow. The series keeps the digits that adding 1 would lose.
CONVLET_DEVICE float softplus(float x) {
  const float small = exponential(x > 0 ? -x : x);
  return (x > 0 ? x : 0) +
         (small < 0.01F ? small * (1 - small * (0.5F - small / 3)) : logarithm(1 + small));
}

struct BinaryCrossEntropy {
  const float* logits;
  const float* targets;
  float* results;
  int labels;

  CONVLET_DEVICE void at(int sample) const {
    float loss = 0, right = 0;
    for (int i = sample * labels; i < (sample + 1) * labels; ++i) {
      loss += softplus(logits[i]) - targets[i] * logits[i];
      right += (logits[i] > 0) == (targets[i] > 0.5F) ? 1 : 0;
    }
    results[2 * sample] = loss / static_cast<float>(labels);
    results[2 * sample + 1] = right / static_cast<float>(labels);
  }
};

struct GaussianNll {
  const float* outputs;
  const float* targets;
  float* results;
  int count;
  float least_noise, half_log_two_pi;

  CONVLET_DEVICE void at(int sample) const {
    const float* const row = outputs + 2 * sample * count;
    float loss = 0, squares = 0;
    for (int c = 0; c < count; ++c) {
      const float noise = softplus(row[count + c]) + least_noise;
      const float error = targets[sample * count + c] - row[c], z = error / noise;
      loss += logarithm(noise) + z * z / 2 + half_log_two_pi;
      squares += error * error;
    }
    results[2 * sample] = loss / static_cast<float>(count);
    results[2 * sample + 1] = 1 - squares / static_cast<float>(count);
  }
};

struct GaussianNllGrad {
  const float* outputs;
  const float* targets;
  float* doutputs;
  int count;
  float least_noise, scale;
  bool weighted;

  CONVLET_DEVICE void at(int sample) const {
    for (int c = 0; c < count; ++c) {
      const int mean = 2 * sample * count + c;
      const float s = outputs[mean + count], noise = softplus(s) + least_noise;
      const float z = (targets[sample * count + c] - outputs[mean]) / noise;
      const float weight = weighted ? scale : scale / noise;
      doutputs[mean] = weight * -z;
      doutputs[mean + count] = weight * (1 - z * z) / (1 + exponential(-s));
    }
  }
};

/// See op::Tally. It works in place.
struct Tally {
  const float* p;
  float* tallies;
  int classes;

  CONVLET_DEVICE void at(int sample) const {
    const float* const row = p + sample * classes;
    float* const tally = tallies + sample * (2 + 3 * classes);
    const float share = 1 / (tally[0] += 1);
    float entropy = 0;
    int best = 0;
    for (int c = 0; c < classes; ++c) {
      float* const of_class = tally + 2 + 3 * c;
      const float apart = row[c] - of_class[0];
      of_class[0] += apart * share;
      of_class[1] += apart * (row[c] - of_class[0]);
      entropy -= row[c] > 0 ? row[c] * logarithm(row[c]) : 0;
      best = row[c] > row[best] ? c : best;
    }
    tally[2 + 3 * best + 2] += 1;
    tally[1] += (entropy - tally[1]) * share;
  }
};

}  // namespace convlet::cuda
