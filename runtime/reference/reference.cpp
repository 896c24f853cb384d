#include "runtime/reference/reference.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <numeric>

#include "runtime/graph/random.h"

namespace convlet {
namespace {

template <class T>
struct View : TensorType {
  T* data;

  T& operator[](int i) const { return data[i]; }
  T& operator()(int row, int column) const { return data[row * c + column]; }
  T& operator()(int sample, int y, int x, int channel) const {
    return data[index(sample, y, x, channel)];
  }
};

/// A kernel's tensors.
struct Tensors {
  const Problem& problem;
  const Buffers& buffers;

  bool has_input(std::size_t i) const { return i < problem.inputs.size(); }
  bool has_output(std::size_t i) const { return i < problem.outputs.size(); }
  template <class T = double>
  View<const T> in(int i) const {
    return {problem.inputs[i], static_cast<const T*>(buffers.inputs[i])};
  }
  View<double> out(int i = 0) const {
    return {problem.outputs[i], static_cast<double*>(buffers.outputs[i])};
  }
  View<double> filled_out(double value, int i = 0) const {
    std::fill_n(out(i).data, out(i).size(), value);
    return out(i);
  }
  const StepState& state(int i) const { return *in<StepState>(i).data; }
};

// Convolution and pooling -------------------------------------------------------------------------

/// Calls visit(pixel of y, pixel of x, tap) wherever a tap of the window lies on the image.
void for_each_tap(const Window& window, const TensorType& x, const TensorType& y, auto visit) {
  for (int n = 0; n < y.n; ++n)
    for (int oy = 0; oy < y.h; ++oy)
      for (int ox = 0; ox < y.w; ++ox)
        for (int ky = 0; ky < window.y.size; ++ky)
          for (int kx = 0; kx < window.x.size; ++kx) {
            const int iy = window.y.source(oy, ky);
            const int ix = window.x.source(ox, kx);
            if (iy < 0 || iy >= x.h || ix < 0 || ix >= x.w) continue;
            visit((n * y.h + oy) * y.w + ox, (n * x.h + iy) * x.w + ix, ky * window.x.size + kx);
          }
}

/// Calls visit(index in y, index in x, index in the weight) for each product of a convolution.
/// The forward pass and both gradients are sums over these same triples.
void for_each_product(const op::Conv& conv, const TensorType& x, const TensorType& y, auto visit) {
  const int group_inputs = x.c / conv.groups;
  const int group_outputs = y.c / conv.groups;
  for_each_tap(conv.window, x, y, [&](int y_pixel, int x_pixel, int tap) {
    for (int o = 0; o < y.c; ++o)
      for (int i = 0; i < group_inputs; ++i)
        visit(y_pixel * y.c + o, x_pixel * x.c + o / group_outputs * group_inputs + i,
              (o * conv.window.area() + tap) * group_inputs + i);
  });
}

View<double> output_from_bias(const Tensors& t) {
  const auto y = t.out();
  for (int i = 0; i < y.size(); ++i) y[i] = t.has_input(2) ? t.in(2)[i % y.c] : 0;
  return y;
}

void run(const op::Conv& op, const Tensors& t) {
  const auto x = t.in(0), w = t.in(1);
  const auto y = output_from_bias(t);
  for_each_product(op, x, y, [&](int iy, int ix, int iw) { y[iy] += x[ix] * w[iw]; });
}

void run(const op::ConvGradInput& op, const Tensors& t) {
  const auto dy = t.in(0), w = t.in(1);
  const auto dx = t.filled_out(0);
  for_each_product(op.conv, dx, dy, [&](int iy, int ix, int iw) { dx[ix] += dy[iy] * w[iw]; });
}

void run(const op::ConvGradWeight& op, const Tensors& t) {
  const auto dy = t.in(0), x = t.in(1);
  const auto dw = t.filled_out(0);
  for_each_product(op.conv, x, dy, [&](int iy, int ix, int iw) { dw[iw] += dy[iy] * x[ix]; });
}

void run(const op::MaxPool& op, const Tensors& t) {
  const auto x = t.in(0);
  const auto y = t.filled_out(-std::numeric_limits<double>::infinity());
  if (t.has_output(1)) t.filled_out(0, 1);
  for_each_tap(op.window, x, y, [&](int y_pixel, int x_pixel, int tap) {
    for (int c = 0; c < y.c; ++c) {
      // The first of equal values is the maximum, and NaN counts as larger than any number.
      if (x(x_pixel, c) <= y(y_pixel, c) || std::isnan(y(y_pixel, c))) continue;
      y(y_pixel, c) = x(x_pixel, c);
      if (t.has_output(1)) t.out(1)(y_pixel, c) = tap;
    }
  });
}

void run(const op::MaxPoolGrad& op, const Tensors& t) {
  const auto dy = t.in(0), argmax = t.in(1);
  const auto dx = t.filled_out(0);
  for_each_tap(op.window, dx, dy, [&](int y_pixel, int x_pixel, int tap) {
    for (int c = 0; c < dy.c; ++c)
      if (argmax(y_pixel, c) == tap) dx(x_pixel, c) += dy(y_pixel, c);
  });
}

/// What the sum of the window at a pixel of y is divided by.
int averaged_count(const op::AvgPool& op, const TensorType& x, const TensorType& y, int y_pixel) {
  if (op.count_padding) return op.window.area();
  return op.window.taps_inside(y_pixel / y.w % y.h, y_pixel % y.w, x.h, x.w);
}

void run(const op::AvgPool& op, const Tensors& t) {
  const auto x = t.in(0);
  const auto y = t.filled_out(0);
  for_each_tap(op.window, x, y, [&](int y_pixel, int x_pixel, int /*tap*/) {
    for (int c = 0; c < y.c; ++c)
      y(y_pixel, c) += x(x_pixel, c) / averaged_count(op, x, y, y_pixel);
  });
}

void run(const op::AvgPoolGrad& op, const Tensors& t) {
  const auto dy = t.in(0);
  const auto dx = t.filled_out(0);
  for_each_tap(op.pool.window, dx, dy, [&](int y_pixel, int x_pixel, int /*tap*/) {
    for (int c = 0; c < dy.c; ++c)
      dx(x_pixel, c) += dy(y_pixel, c) / averaged_count(op.pool, dx, dy, y_pixel);
  });
}

/// Calls visit(pixel of y, pixel of x, share) for each term of an upsampling.
void for_each_share(const op::Upsample& op, const TensorType& x, const TensorType& y, auto visit) {
  // Where a pixel of y lies in x, along one axis.
  const auto place = [&](int position, int factor, int input) -> double {
    if (!op.bilinear) return std::floor(1.0 * position / factor);
    if (op.align_corners) return position * (input - 1.0) / std::max(1, input * factor - 1);
    return std::clamp((position + 0.5) / factor - 0.5, 0.0, input - 1.0);
  };
  for (int pixel = 0; pixel < y.rows(); ++pixel) {
    const double row = place(pixel / y.w % y.h, op.y, x.h), column = place(pixel % y.w, op.x, x.w);
    for (int iy = static_cast<int>(row); iy < row + 1; ++iy)
      for (int ix = static_cast<int>(column); ix < column + 1; ++ix)
        visit(pixel, (pixel / (y.h * y.w) * x.h + iy) * x.w + ix,
              (1 - std::abs(row - iy)) * (1 - std::abs(column - ix)));
  }
}

void run(const op::Upsample& op, const Tensors& t) {
  const auto x = t.in(0);
  const auto y = t.filled_out(0);
  for_each_share(op, x, y, [&](int y_pixel, int x_pixel, double share) {
    for (int c = 0; c < y.c; ++c) y(y_pixel, c) += share * x(x_pixel, c);
  });
}

void run(const op::UpsampleGrad& op, const Tensors& t) {
  const auto dy = t.in(0);
  const auto dx = t.filled_out(0);
  for_each_share(op.upsample, dx, dy, [&](int y_pixel, int x_pixel, double share) {
    for (int c = 0; c < dy.c; ++c) dx(x_pixel, c) += share * dy(y_pixel, c);
  });
}

// Dense layers ------------------------------------------------------------------------------------

void run(const op::Linear& /*op*/, const Tensors& t) {
  const auto x = t.in(0), w = t.in(1);
  const auto y = output_from_bias(t);
  for (int n = 0; n < y.n; ++n)
    for (int o = 0; o < y.c; ++o)
      for (int i = 0; i < x.c; ++i) y(n, o) += x(n, i) * w(o, i);
}

void run(const op::LinearGradInput& /*op*/, const Tensors& t) {
  const auto dy = t.in(0), w = t.in(1);
  const auto dx = t.filled_out(0);
  for (int n = 0; n < dy.n; ++n)
    for (int o = 0; o < dy.c; ++o)
      for (int i = 0; i < dx.c; ++i) dx(n, i) += dy(n, o) * w(o, i);
}

void run(const op::LinearGradWeight& /*op*/, const Tensors& t) {
  const auto dy = t.in(0), x = t.in(1);
  const auto dw = t.filled_out(0);
  for (int n = 0; n < dy.n; ++n)
    for (int o = 0; o < dy.c; ++o)
      for (int i = 0; i < x.c; ++i) dw(o, i) += dy(n, o) * x(n, i);
}

// One element at a time ---------------------------------------------------------------------------

void run(const op::Gather& /*op*/, const Tensors& t) {
  const auto images = t.in<std::uint8_t>(0);
  const int size = images.sample_size();
  auto* batch = static_cast<std::uint8_t*>(t.buffers.outputs[0]);
  for (int i = 0; i < t.out().size(); ++i)
    batch[i] = images[t.in<std::int32_t>(1)[i / size] * size + i % size];
}

void run(const op::ScalePixels& /*op*/, const Tensors& t) {
  const auto mean = t.in(1), deviation = t.in(2);
  const DType dtype = t.in(0).dtype;
  for (int i = 0; i < t.out().size(); ++i) {
    const double pixel = dtype == DType::u8    ? static_cast<double>(t.in<std::uint8_t>(0)[i])
                         : dtype == DType::u16 ? static_cast<double>(t.in<std::uint16_t>(0)[i])
                                               : t.in<float>(0)[i];
    t.out()[i] = (pixel / white_of(dtype) - mean[i % mean.c]) / deviation[i % mean.c];
  }
}

void run(const op::SumRows& /*op*/, const Tensors& t) {
  const auto x = t.in(0);
  const auto sums = t.filled_out(0);
  for (int i = 0; i < x.size(); ++i) sums[i % x.c] += x[i];
}

void run(const op::Add& op, const Tensors& t) {
  const auto a = t.in(0), b = t.in(1);
  for (int i = 0; i < a.size(); ++i) t.out()[i] = op.a_scale * a[i] + op.b_scale * b[i];
}

void run(const op::Multiply& /*op*/, const Tensors& t) {
  const auto a = t.in(0), b = t.in(1);
  const bool spread = b.size() < a.size();
  for (int i = 0; i < a.size(); ++i)
    t.out()[i] = a[i] * (spread ? b(i / a.sample_size(), i % a.c) : b[i]);
}

void run(const op::DotPixels& /*op*/, const Tensors& t) {
  const auto a = t.in(0), b = t.in(1);
  const auto y = t.filled_out(0);
  for (int i = 0; i < a.size(); ++i) y(i / a.sample_size(), i % a.c) += a[i] * b[i];
}

void run(const op::Scale& /*op*/, const Tensors& t) {
  const auto x = t.in(0), weight = t.in(1);
  const auto y = output_from_bias(t);
  for (int i = 0; i < x.size(); ++i) y[i] += x[i] * weight[i % x.c];
}

void run(const op::AddBias& /*op*/, const Tensors& t) {
  const auto x = t.in(0), bias = t.in(1);
  for (int i = 0; i < x.size(); ++i) t.out()[i] = x[i] + bias[i % x.c];
}

void run(const op::Concat& /*op*/, const Tensors& t) {
  for (int part = 0, first = 0; t.has_input(part); first += t.in(part++).c) {
    const auto x = t.in(part);
    for (int i = 0; i < x.size(); ++i) t.out()(i / x.c, first + i % x.c) = x[i];
  }
}

void run(const op::Slice& op, const Tensors& t) {
  const auto y = t.out();
  for (int i = 0; i < y.size(); ++i) y[i] = t.in(0)(i / y.c, op.first + i % y.c);
}

void run(const op::Transpose& op, const Tensors& t) {
  const auto x = t.in(0);
  const int columns = x.sample_size() / op.rows;
  for (int n = 0; n < x.n; ++n)
    for (int row = 0; row < op.rows; ++row)
      for (int column = 0; column < columns; ++column)
        t.out()[(n * columns + column) * op.rows + row] = x[(n * op.rows + row) * columns + column];
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normal_cdf(double x) { return (1 + std::erf(x / std::numbers::sqrt2)) / 2; }
double normal_density(double x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi); }

double activate(const op::Activate& op, double x) {
  switch (op.kind) {
    case Activation::relu: return std::max(x, 0.0);
    case Activation::relu6: return std::clamp(x, 0.0, 6.0);
    case Activation::leaky_relu: return x > 0 ? x : op.alpha * x;
    case Activation::gelu: return x * normal_cdf(x);
    case Activation::silu: return x * sigmoid(x);
    case Activation::tanh: return std::tanh(x);
    case Activation::hardswish: return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case Activation::hardsigmoid: return std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case Activation::elu: return x > 0 ? x : op.alpha * std::expm1(x);
    case Activation::sigmoid: break;
  }
  return sigmoid(x);
}

/// `v` is the output or the input, as slope_uses_output says.
double slope(const op::Activate& op, double v) {
  switch (op.kind) {
    case Activation::relu: return v > 0 ? 1 : 0;
    case Activation::relu6: return v > 0 && v < 6 ? 1 : 0;
    case Activation::leaky_relu: return v > 0 ? 1 : op.alpha;
    case Activation::gelu: return normal_cdf(v) + v * normal_density(v);
    case Activation::silu: return sigmoid(v) * (1 + v * (1 - sigmoid(v)));
    case Activation::tanh: return 1 - v * v;
    case Activation::hardswish: return v <= -3 ? 0 : v < 3 ? v / 3 + 0.5 : 1;
    case Activation::hardsigmoid: return v > -3 && v < 3 ? 1.0 / 6 : 0;
    case Activation::elu: return v > 0 ? 1 : op.alpha * std::exp(v);
    case Activation::sigmoid: break;
  }
  return v * (1 - v);
}

void run(const op::Activate& op, const Tensors& t) {
  for (int i = 0; i < t.out().size(); ++i) t.out()[i] = activate(op, t.in(0)[i]);
}

void run(const op::ActivateGrad& op, const Tensors& t) {
  const auto dy = t.in(0), v = t.in(1);
  for (int i = 0; i < dy.size(); ++i) t.out()[i] = dy[i] * slope(op.activation, v[i]);
}

void run(const op::Dropout& op, const Tensors& t) {
  const auto x = t.in(0);
  for (int i = 0; i < x.size(); ++i) {
    const DropoutMask mask(op, t.state(1), i / x.sample_size());
    const bool kept = mask.keeps(i % (op.whole_channels ? x.c : x.sample_size()));
    t.out()[i] = kept ? x[i] / (1 - op.chance) : 0;
  }
}

// Batch and layer norm ----------------------------------------------------------------------------

void run(const op::BatchStats& /*op*/, const Tensors& t) {
  const auto x = t.in(0);
  const auto mean = t.filled_out(0, 0), variance = t.filled_out(0, 1);
  for (int i = 0; i < x.size(); ++i) mean[i % x.c] += x[i] / x.rows();
  for (int i = 0; i < x.size(); ++i)
    variance[i % x.c] += std::pow(x[i] - mean[i % x.c], 2) / x.rows();
}

void run(const op::BatchNorm& op, const Tensors& t) {
  const auto x = t.in(0), mean = t.in(1), variance = t.in(2), weight = t.in(3), bias = t.in(4);
  for (int i = 0; i < x.size(); ++i) {
    const int c = i % x.c;
    t.out()[i] = (x[i] - mean[c]) / std::sqrt(variance[c] + op.epsilon) * weight[c] + bias[c];
  }
}

void run(const op::BatchNormGradWeights& op, const Tensors& t) {
  const auto dy = t.in(0), x = t.in(1), mean = t.in(2), variance = t.in(3);
  const auto dweight = t.filled_out(0, 0), dbias = t.filled_out(0, 1);
  for (int i = 0; i < x.size(); ++i) {
    const int c = i % x.c;
    dweight[c] += dy[i] * (x[i] - mean[c]) / std::sqrt(variance[c] + op.epsilon);
    dbias[c] += dy[i];
  }
}

void run(const op::BatchNormGradInput& op, const Tensors& t) {
  const auto dy = t.in(0), variance = t.in(1), weight = t.in(2);
  for (int i = 0; i < dy.size(); ++i) {
    const int c = i % dy.c;
    double through_statistics = 0;
    if (t.has_input(3)) {
      const auto x = t.in(3), mean = t.in(4), dweight = t.in(5), dbias = t.in(6);
      const double normalized = (x[i] - mean[c]) / std::sqrt(variance[c] + op.epsilon);
      through_statistics = (dbias[c] + normalized * dweight[c]) / x.rows();
    }
    t.out()[i] = (dy[i] - through_statistics) * weight[c] / std::sqrt(variance[c] + op.epsilon);
  }
}

/// The mean and variance of the channels of one pixel.
struct RowStatistics {
  RowStatistics(const View<const double>& x, int row, double epsilon) {
    double variance = 0;
    for (int c = 0; c < x.c; ++c) mean += x(row, c) / x.c;
    for (int c = 0; c < x.c; ++c) variance += std::pow(x(row, c) - mean, 2) / x.c;
    deviation = std::sqrt(variance + epsilon);
  }
  double normalize(double value) const { return (value - mean) / deviation; }

  double mean = 0;
  double deviation = 0;
};

void run(const op::LayerNorm& op, const Tensors& t) {
  const auto x = t.in(0);
  for (int row = 0; row < x.rows(); ++row) {
    const RowStatistics statistics(x, row, op.epsilon);
    for (int c = 0; c < x.c; ++c) t.out()(row, c) = statistics.normalize(x(row, c));
  }
}

void run(const op::LayerNormGrad& op, const Tensors& t) {
  const auto dy = t.in(0), x = t.in(1);
  for (int row = 0; row < x.rows(); ++row) {
    const RowStatistics statistics(x, row, op.epsilon);
    const auto y = [&](int c) { return statistics.normalize(x(row, c)); };
    double through_mean = 0, through_variance = 0;
    for (int c = 0; c < x.c; ++c) through_mean += dy(row, c) / x.c;
    for (int c = 0; c < x.c; ++c) through_variance += dy(row, c) * y(c) / x.c;
    for (int c = 0; c < x.c; ++c)
      t.out()(row, c) =
          (dy(row, c) - through_mean - y(c) * through_variance) / statistics.deviation;
  }
}

// Loss and optimizers -----------------------------------------------------------------------------

/// log Σ exp, with the largest taken out first so that exp cannot overflow.
double log_sum_exp(const double* row, int size) {
  const double largest = *std::max_element(row, row + size);
  double sum = 0;
  for (int c = 0; c < size; ++c) sum += std::exp(row[c] - largest);
  return largest + std::log(sum);
}

void run(const op::Softmax& /*op*/, const Tensors& t) {
  const auto logits = t.in(0);
  for (int n = 0; n < logits.rows(); ++n) {
    const double total = log_sum_exp(&logits(n, 0), logits.c);
    for (int c = 0; c < logits.c; ++c) t.out()(n, c) = std::exp(logits(n, c) - total);
  }
}

void run(const op::CrossEntropy& /*op*/, const Tensors& t) {
  const auto logits = t.in(0), targets = t.in(1);
  const auto results = t.filled_out(0);
  for (int n = 0; n < logits.n; ++n) {
    const double* row = &logits(n, 0);
    const double total = log_sum_exp(row, logits.c);
    for (int c = 0; c < logits.c; ++c) results(n, 0) += targets(n, c) * (total - row[c]);
    results(n, 1) = std::max_element(row, row + logits.c) == row + t.in<std::int32_t>(2)[n] ? 1 : 0;
  }
}

void run(const op::CrossEntropyGrad& op, const Tensors& t) {
  const auto p = t.in(0), targets = t.in(1);
  for (int n = 0; n < p.n; ++n) {
    const double weight = std::accumulate(&targets(n, 0), &targets(n, 0) + p.c, 0.0);
    for (int c = 0; c < p.c; ++c) t.out()(n, c) = (weight * p(n, c) - targets(n, c)) * op.scale;
  }
}

void run(const op::PixelCrossEntropy& /*op*/, const Tensors& t) {
  const auto logits = t.in(0), weights = t.in(1);
  const auto results = t.filled_out(0);
  for (int pixel = 0; pixel < logits.rows(); ++pixel) {
    const int n = pixel / (logits.h * logits.w), label = t.in<std::int32_t>(2)[pixel];
    if (label < 0) continue;
    const double* row = &logits(pixel, 0);
    results(n, 0) += weights(n, label) * (log_sum_exp(row, logits.c) - row[label]);
    if (std::max_element(row, row + logits.c) == row + label) results(n, 1) += weights(n, logits.c);
  }
}

void run(const op::PixelCrossEntropyGrad& op, const Tensors& t) {
  const auto logits = t.in(0), weights = t.in(1);
  const auto dlogits = t.filled_out(0);
  for (int pixel = 0; pixel < logits.rows(); ++pixel) {
    const int n = pixel / (logits.h * logits.w), label = t.in<std::int32_t>(2)[pixel];
    if (label < 0) continue;
    const double total = log_sum_exp(&logits(pixel, 0), logits.c);
    for (int c = 0; c < logits.c; ++c)
      dlogits(pixel, c) = op.scale * weights(n, label) *
                          (std::exp(logits(pixel, c) - total) - (c == label ? 1 : 0));
  }
}

/// log(1 + exp(x))
double softplus(double x) { return log_sum_exp(std::array{0.0, x}.data(), 2); }

void run(const op::BinaryCrossEntropy& /*op*/, const Tensors& t) {
  const auto logits = t.in(0), targets = t.in(1);
  const auto results = t.filled_out(0);
  for (int n = 0; n < logits.n; ++n)
    for (int c = 0; c < logits.c; ++c) {
      results(n, 0) += (softplus(logits(n, c)) - targets(n, c) * logits(n, c)) / logits.c;
      results(n, 1) += (logits(n, c) > 0) == (targets(n, c) > 0.5) ? 1.0 / logits.c : 0;
    }
}

void run(const op::GaussianNll& /*op*/, const Tensors& t) {
  const auto outputs = t.in(0), targets = t.in(1);
  const auto results = t.filled_out(0);
  for (int n = 0; n < targets.n; ++n)
    for (int c = 0; c < targets.c; ++c) {
      const double noise = softplus(outputs(n, targets.c + c)) + op::GaussianNll::least_noise;
      const double error = targets(n, c) - outputs(n, c), z = error / noise;
      results(n, 0) += (std::log(noise) + z * z / 2 + op::GaussianNll::half_log_two_pi) / targets.c;
      results(n, 1) += (1 - error * error) / targets.c;
    }
}

void run(const op::GaussianNllGrad& op, const Tensors& t) {
  const auto outputs = t.in(0), targets = t.in(1);
  for (int n = 0; n < targets.n; ++n)
    for (int c = 0; c < targets.c; ++c) {
      const double s = outputs(n, targets.c + c);
      const double noise = softplus(s) + op::GaussianNll::least_noise;
      const double z = (targets(n, c) - outputs(n, c)) / noise;
      const double weight = op.scale * (op.weighted ? noise : 1);
      t.out()(n, c) = weight * -z / noise;
      t.out()(n, targets.c + c) = weight * (1 - z * z) / noise / (1 + std::exp(-s));
    }
}

void run(const op::Tally& /*op*/, const Tensors& t) {
  const auto p = t.in(0), before = t.in(1);
  const auto after = t.out();
  for (int n = 0; n < p.n; ++n) {
    const double passes = after(n, 0) = before(n, 0) + 1;
    double entropy = 0;
    int best = 0;
    for (int c = 0; c < p.c; ++c) {
      if (p(n, c) > 0) entropy -= p(n, c) * std::log(p(n, c));
      if (p(n, c) > p(n, best)) best = c;
    }
    after(n, 1) = before(n, 1) + (entropy - before(n, 1)) / passes;
    for (int c = 0, i = 2; c < p.c; ++c, i += 3) {
      const double apart = p(n, c) - before(n, i);  // Welford's update
      after(n, i) = before(n, i) + apart / passes;
      after(n, i + 1) = before(n, i + 1) + apart * (p(n, c) - after(n, i));
      after(n, i + 2) = before(n, i + 2) + (c == best ? 1 : 0);
    }
  }
}

void run(const op::Normalize& /*op*/, const Tensors& t) {
  const auto x = t.in(0);
  double squares = 0;
  for (int i = 0; i < x.size(); ++i) squares += x[i] * x[i];
  const double norm = std::max(std::sqrt(squares), double{op::Normalize::epsilon});
  for (int i = 0; i < x.size(); ++i) t.out()[i] = x[i] / norm;
}

void run(const op::Sgd& op, const Tensors& t) {
  const auto w = t.in(0), gradients = t.in(1);
  for (int i = 0; i < w.size(); ++i) {
    double direction = gradients[i] + op.weight_decay * w[i];
    if (t.has_input(3)) direction = t.out(1)[i] = op.momentum * t.in(3)[i] + direction;
    t.out()[i] = w[i] - t.state(2).learning_rate * direction;
  }
}

void run(const op::Adam& op, const Tensors& t) {
  using op::Adam;
  const auto w = t.in(0), gradients = t.in(1);
  const StepState& state = t.state(2);
  for (int i = 0; i < w.size(); ++i) {
    const double g = gradients[i] + op.weight_decay * w[i];
    const double mean = t.out(1)[i] = Adam::beta1 * t.in(3)[i] + (1 - Adam::beta1) * g;
    const double variance = t.out(2)[i] = Adam::beta2 * t.in(4)[i] + (1 - Adam::beta2) * g * g;
    const double direction = mean / state.mean_correction /
                             (std::sqrt(variance / state.variance_correction) + Adam::epsilon);
    t.out()[i] = w[i] - state.learning_rate * (direction + op.decoupled_decay * w[i]);
  }
}

class ReferenceDevice final : public HostDevice {
 public:
  std::string name() const override { return "reference"; }
  std::string detail() const override { return "plain loops in double precision"; }
  std::size_t real_bytes() const override { return sizeof(double); }

  std::vector<Kernel> candidates(const Problem& problem) override {
    if (!problem.fused.empty()) return {};
    return {{"plain loops", 0, [problem](const Buffers& buffers) {
               std::visit([&](const auto& op) { run(op, Tensors{problem, buffers}); }, problem.op);
             }}};
  }
};

}  // namespace

std::unique_ptr<Device> make_reference_device() { return std::make_unique<ReferenceDevice>(); }

}  // namespace convlet
