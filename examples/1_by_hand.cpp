// One epoch on MNIST's digits with the forward pass, the backward pass and SGD in plain loops. It
// ends at the weights that the runtime gets for:  conv(4,4,stride=2) relu flatten dense
#include <convlet/convlet.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace {

constexpr int side = 28, filters = 4, window = 4, stride = 2, out = 13, classes = 10;
constexpr int hidden = filters * out * out, batch = 50;
constexpr double rate = 0.1;

using Numbers = std::vector<double>;
using Weights = std::map<std::string, Numbers>;

/// Calls visit(index in h, index in the image, index in the filters) for each product of the conv.
void for_each_product(const auto& visit) {
  for (int f = 0; f < filters; ++f)
    for (int y = 0; y < out; ++y)
      for (int x = 0; x < out; ++x)
        for (int dy = 0; dy < window; ++dy)
          for (int dx = 0; dx < window; ++dx)
            visit((f * out + y) * out + x, (y * stride + dy) * side + x * stride + dx,
                  (f * window + dy) * window + dx);
}

/// Adds one image's share of the batch's gradient, and returns its loss.
double learn_from(const float* image, int label, const Weights& weights, Weights& gradients) {
  const Numbers &w0 = weights.at("0.weight"), &b0 = weights.at("0.bias");
  const Numbers &w3 = weights.at("3.weight"), &b3 = weights.at("3.bias");
  Numbers &dw0 = gradients["0.weight"], &db0 = gradients["0.bias"];
  Numbers &dw3 = gradients["3.weight"], &db3 = gradients["3.bias"];

  // Forward: h = relu(conv(image)), p = softmax(W h + b)
  Numbers h(hidden);
  for_each_product([&](int i, int pixel, int tap) { h[i] += image[pixel] * w0[tap]; });
  for (int i = 0; i < hidden; ++i) h[i] = std::max(h[i] + b0[i / (out * out)], 0.0);
  Numbers p = b3;
  double sum = 0;
  for (int c = 0; c < classes; ++c) {
    for (int i = 0; i < hidden; ++i) p[c] += w3[c * hidden + i] * h[i];
    sum += p[c] = std::exp(p[c]);
  }

  // Backward: the same loops in the other order, each product handing its gradient to both factors
  Numbers dh(hidden);
  for (int c = 0; c < classes; ++c) {
    const double dlogit = (p[c] / sum - (c == label ? 1 : 0)) / batch;
    db3[c] += dlogit;
    for (int i = 0; i < hidden; ++i) {
      dw3[c * hidden + i] += dlogit * h[i];
      dh[i] += h[i] > 0 ? dlogit * w3[c * hidden + i] : 0;
    }
  }
  for (int i = 0; i < hidden; ++i) db0[i / (out * out)] += dh[i];
  for_each_product([&](int i, int pixel, int tap) { dw0[tap] += dh[i] * image[pixel]; });
  return -std::log(p[label] / sum);
}

}  // namespace

int main() {
  const auto data = convlet::Dataset::open("digits");
  const std::vector<int> labels = data.labels(convlet::Split::train);
  auto model = convlet::Model::create("conv(4,4,stride=2) relu flatten dense", data);
  Weights weights;
  for (const auto& [name, start] : model.weights())
    weights[name].assign(start.values().begin(), start.values().end());

  double loss = 0;
  for (std::size_t first = 0; first < labels.size(); first += batch) {
    Weights gradients;
    for (const auto& [name, values] : weights) gradients[name].resize(values.size());
    for (std::size_t i = first; i < first + batch; ++i)
      loss += learn_from(data.images(convlet::Split::train, i, 1).values().data(), labels[i],
                         weights, gradients);
    for (auto& [name, values] : weights)
      for (std::size_t i = 0; i < values.size(); ++i) values[i] -= rate * gradients[name][i];
  }

  const auto result = convlet::train(model, data,
                                     {.epochs = 1,
                                      .batch_size = batch,
                                      .optimizer = convlet::Optimizer::sgd,
                                      .learning_rate = rate,
                                      .schedule = convlet::Schedule::constant,
                                      .validation_split = 0,
                                      .shuffle = false});
  double furthest = 0;
  for (const auto& [name, theirs] : model.weights())
    for (std::size_t i = 0; i < theirs.values().size(); ++i)
      furthest = std::max(furthest, std::abs(weights[name][i] - theirs.values()[i]));
  std::printf("loss by hand %.5f, by the runtime %.5f\nno weight differs by more than %.1g\n",
              loss / labels.size(), result.epochs[0].loss, furthest);
  return furthest < 1e-3 ? 0 : 1;
}
