// The same model in the course's tiny runtime and in the real one.
#pragma once

#define TINY_RUNTIME_NO_MAIN
#include "convlet/core.h"
#include "examples/tiny_runtime.cpp"

namespace convlet::test {

inline tiny::Dataset tiny_dataset(const core::Samples& samples) {
  tiny::Dataset data{{static_cast<int>(samples.size()), samples.shape.height, samples.shape.width},
                     {samples.pixels.begin(), samples.pixels.end()},
                     samples.labels};
  for (float& pixel : data.pixels) pixel /= 255;
  return data;
}

/// From PyTorch's order to the tiny runtime's.
inline std::vector<float> channels_last(tiny::Shape shape, std::span<const float> values) {
  std::vector<float> reordered(values.size());
  to_channels_last({shape.n, shape.h, shape.w, shape.c}, values.data(), reordered.data());
  return reordered;
}

inline tiny::Model tiny_twin(const core::Model& real) {
  tiny::Model model{{1, real.shape().height, real.shape().width, 1}, real.classes()};
  const tiny::Network makes_the_weights(model, 1);
  for (const auto& [name, tensor] : real.weights())
    model.weights.at(name).values = channels_last(model.weights.at(name).shape, tensor.values());
  return model;
}

}  // namespace convlet::test
