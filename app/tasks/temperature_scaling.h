// Temperature scaling (Guo et al., 2017).
#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "convlet/predict.h"

namespace convlet {

/// log(max(p, FLT_MIN)), so that a probability which underflowed does not make a mean infinite.
double log_probability(float probability);

/// softmax(log p / temperature)
std::vector<double> tempered(std::span<const float> probabilities, double temperature);

/// A log-normal distribution. The default favours no temperature.
struct TemperaturePrior {
  double median = 1;
  double log_deviation = std::numeric_limits<double>::infinity();
};

/// The most probable temperature, from 0.01 to 100. With no prior it has the lowest NLL.
double fit_temperature(const std::function<std::span<const float>(std::size_t)>& probabilities_of,
                       std::span<const int> labels, TemperaturePrior prior = {});
inline double fit_temperature(std::span<const Prediction> predictions, std::span<const int> labels,
                              TemperaturePrior prior = {}) {
  return fit_temperature([&](std::size_t i) { return std::span(predictions[i].probabilities); },
                         labels, prior);
}

}  // namespace convlet
