// Answers one image at a time, as a server or a camera loop would, and times each answer.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <vector>

#include "convlet/convlet.h"

int main() try {
  const auto data = convlet::Dataset::open("digits");
  auto model = convlet::Model::create("small-cnn", data);
  convlet::train(model, data, {.epochs = 2});

  convlet::Predictor predictor(model);
  const std::vector<int> labels = data.labels(convlet::Split::test);
  std::vector<double> microseconds;
  int right = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const convlet::Tensor image = data.images(convlet::Split::test, i, 1);
    const auto start = std::chrono::steady_clock::now();
    const convlet::PredictResult result = predictor.predict(image);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    microseconds.push_back(time.count());
    right += result.predictions[0].class_index == labels[i] ? 1 : 0;
  }
  std::cout << right << " of " << labels.size() << " right; the first call took "
            << microseconds[0];
  std::ranges::sort(microseconds);
  std::cout << " microseconds, and the median one " << microseconds[microseconds.size() / 2]
            << '\n';
  return right > 900 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
