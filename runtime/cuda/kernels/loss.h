// Probabilities, the losses and the tally of MC dropout. Those over classes give each sample a
// block, whose threads share its classes.
#pragma once

#include "runtime/cuda/kernels/tree.h"

namespace convlet::cuda {

using Pair = Sums<2>;

/// One sample's classes, as a block works on them.
struct Classes {
  int count;
  Pair (&slots)[block_threads];

  template <class Visit>
  CONVLET_DEVICE void each(const Visit& visit) const {
    each_thread([&](int thread) {
      CONVLET_ROLLED
      for (int c = thread; c < count; c += block_threads) visit(c);
    });
  }

  /// Combines term(c) of all classes, always in the same order. Every thread gets the result.
  template <class Term, class Combine>
  CONVLET_DEVICE Pair reduce(const Term& term, const Combine& combine) const {
    each_thread([&](int thread) {
      if (thread >= count) return;
      Pair own = term(thread);
      CONVLET_ROLLED
      for (int c = thread + block_threads; c < count; c += block_threads)
        own = combine(own, term(c));
      slots[thread] = own;
    });
    CONVLET_ROLLED
    for (int left = smaller(count, block_threads); left > 1; left = (left + 1) / 2)
      each_thread([&](int thread) {
        if (const int other = thread + (left + 1) / 2; other < left)
          slots[thread] = combine(slots[thread], slots[other]);
      });
    const Pair result{slots[0].at[0], slots[0].at[1]};
    each_thread([](int /*thread*/) {});  // all must have read it before the slots are used again
    return result;
  }

  template <class Term>
  CONVLET_DEVICE Pair sum(const Term& term) const {
    return reduce(term, [](Pair a, const Pair& b) { return a += b, a; });
  }

  /// The index of the largest value, and the first of them in a tie.
  CONVLET_DEVICE int argmax(const float* row) const {
    const Pair best = reduce(
        [&](int c) {
          return Pair{row[c], static_cast<float>(c)};
        },
        [](const Pair& a, const Pair& b) {
          const bool takes_b = b.at[0] > a.at[0] || (b.at[0] == a.at[0] && b.at[1] < a.at[1]);
          return Pair{takes_b ? b.at[0] : a.at[0], takes_b ? b.at[1] : a.at[1]};
        });
    return static_cast<int>(best.at[1]);
  }
};

/// Makes a kernel of a struct whose of(sample, classes) is the work of one block.
template <class Row>
struct EachSample {
  int classes;
  Row row;

  CONVLET_DEVICE void run(int sample) const {
    CONVLET_SHARED Pair slots[block_threads];
    row.of(sample, Classes{classes, slots});
  }
};

/// One sample's logits, with the largest taken out so that exp cannot overflow.
struct ShiftedRow {
  const float* row;
  int best;
  float sum;

  CONVLET_DEVICE ShiftedRow(const float* logits, const Classes& classes)
      : row(logits),
        best(classes.argmax(logits)),
        sum(classes.sum([&](int c) { return Pair{exponential((*this)[c])}; }).at[0]) {}
  CONVLET_DEVICE float operator[](int c) const { return row[c] - row[best]; }
};

/// Writes a sample's loss and score.
CONVLET_DEVICE void write_results(float* results, int sample, float loss, float score) {
  each_thread([&](int thread) {
    if (thread < 2) results[2 * sample + thread] = thread == 0 ? loss : score;
  });
}

struct Softmax {
  const float* logits;
  float* p;

  CONVLET_DEVICE void of(int sample, const Classes& classes) const {
    const int first = sample * classes.count;
    const ShiftedRow row(logits + first, classes);
    classes.each([&](int c) { p[first + c] = exponential(row[c]) / row.sum; });
  }
};

struct CrossEntropy {
  const float* logits;
  const float* targets;
  const std::int32_t* labels;
  float* results;

  CONVLET_DEVICE void of(int sample, const Classes& classes) const {
    const int first = sample * classes.count;
    const ShiftedRow row(logits + first, classes);
    const float log_sum = logarithm(row.sum);
    const Pair loss =
        classes.sum([&](int c) { return Pair{targets[first + c] * (log_sum - row[c])}; });
    write_results(results, sample, loss.at[0], row.best == labels[sample] ? 1 : 0);
  }
};

struct CrossEntropyGrad {
  const float* p;
  const float* targets;
  float* dlogits;
  float scale;

  CONVLET_DEVICE void of(int sample, const Classes& classes) const {
    const int first = sample * classes.count;
    const float weight = classes.sum([&](int c) { return Pair{targets[first + c]}; }).at[0];
    classes.each(
        [&](int c) { dlogits[first + c] = (weight * p[first + c] - targets[first + c]) * scale; });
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

  CONVLET_DEVICE void of(int sample, const Classes& labels) const {
    const Pair sums = labels.sum([&](int c) {
      const int i = sample * labels.count + c;
      return Pair{softplus(logits[i]) - targets[i] * logits[i],
                  (logits[i] > 0) == (targets[i] > 0.5F) ? 1.0F : 0.0F};
    });
    const auto count = static_cast<float>(labels.count);
    write_results(results, sample, sums.at[0] / count, sums.at[1] / count);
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

  CONVLET_DEVICE void of(int sample, const Classes& classes) const {
    const float* const row = p + sample * classes.count;
    float* const tally = tallies + sample * (2 + 3 * classes.count);
    const int best = classes.argmax(row);
    const float entropy =
        classes.sum([&](int c) { return Pair{row[c] > 0 ? -row[c] * logarithm(row[c]) : 0}; })
            .at[0];
    const float share = 1 / (tally[0] + 1);
    classes.each([&](int c) {
      float* const of_class = tally + 2 + 3 * c;
      const float apart = row[c] - of_class[0];
      of_class[0] += apart * share;
      of_class[1] += apart * (row[c] - of_class[0]);
      if (c == best) of_class[2] += 1;
    });
    each_thread([&](int thread) {
      if (thread > 0) return;
      tally[0] += 1;
      tally[1] += (entropy - tally[1]) * share;
    });
  }
};

}  // namespace convlet::cuda
