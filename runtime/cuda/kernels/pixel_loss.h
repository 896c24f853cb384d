// Softmax and cross-entropy over the channels of each pixel. A thread takes a whole pixel.
#pragma once

#include "runtime/cuda/kernels/tree.h"

namespace convlet::cuda {

/// One pixel's logits, with the largest taken out so that exp cannot overflow.
struct ShiftedPixel {
  const float* logits;
  int best = 0;
  float largest;
  float sum = 0;

  CONVLET_DEVICE ShiftedPixel(const float* first, int classes) : logits(first), largest(*first) {
    CONVLET_ROLLED
    for (int c = 1; c < classes; ++c)
      if (logits[c] > largest) largest = logits[c], best = c;
    CONVLET_ROLLED
    for (int c = 0; c < classes; ++c) sum += exponential((*this)[c]);
  }
  CONVLET_DEVICE float operator[](int c) const { return logits[c] - largest; }
  CONVLET_DEVICE float probability(int c) const { return exponential((*this)[c]) / sum; }
};

struct PixelSoftmax {
  const float* logits;
  float* p;
  int classes;

  CONVLET_DEVICE void at(int pixel) const {
    const ShiftedPixel shifted(logits + pixel * classes, classes);
    CONVLET_ROLLED
    for (int c = 0; c < classes; ++c) p[pixel * classes + c] = shifted.probability(c);
  }
};

/// The inputs of op::PixelCrossEntropy.
struct LabelledPixels {
  const float* logits;
  const float* weights;
  const std::int32_t* labels;
  int classes;
  Divisor per_sample;

  CONVLET_DEVICE float weight(int sample, int c) const {
    return weights[sample * (classes + 1) + c];
  }
};

/// Terms for ColumnSums, with a column for each sample and a row for each of its pixels.
struct PixelCrossEntropy {
  static constexpr int count = 2;

  LabelledPixels in;
  float* results;

  static constexpr int column(int sample) { return sample; }
  CONVLET_DEVICE void add(int sample, int row, Sums<2>& sums) const {
    const int pixel = sample * in.per_sample.value() + row, label = in.labels[pixel];
    if (!is_below(label, in.classes)) return;
    const ShiftedPixel shifted(in.logits + pixel * in.classes, in.classes);
    sums.at[0] += in.weight(sample, label) * (logarithm(shifted.sum) - shifted[label]);
    sums.at[1] += shifted.best == label ? 1 : 0;
  }
  CONVLET_DEVICE void finish(int /*band*/, int sample, const Sums<2>& sums) const {
    results[2 * sample] = sums.at[0];
    results[2 * sample + 1] = sums.at[1] * in.weight(sample, in.classes);
  }
};

struct PixelCrossEntropyGrad {
  LabelledPixels in;
  float* dlogits;
  float scale;

  CONVLET_DEVICE void at(int pixel) const {
    const int label = in.labels[pixel];
    const bool counts = is_below(label, in.classes);
    const float weight =
        counts ? scale * in.weight(in.per_sample.divide(pixel).quotient, label) : 0;
    const ShiftedPixel shifted(in.logits + pixel * in.classes, in.classes);
    CONVLET_ROLLED
    for (int c = 0; c < in.classes; ++c)
      dlogits[pixel * in.classes + c] =
          counts ? weight * (shifted.probability(c) - (c == label ? 1.0F : 0.0F)) : 0;
  }
};

}  // namespace convlet::cuda
