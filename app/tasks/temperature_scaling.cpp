#include "app/tasks/temperature_scaling.h"

#include <algorithm>
#include <cmath>

namespace convlet {

double log_probability(float probability) {
  return std::log(double{std::max(probability, std::numeric_limits<float>::min())});
}

std::vector<double> tempered(std::span<const float> probabilities, double temperature) {
  const double largest = log_probability(std::ranges::max(probabilities));
  std::vector<double> result(probabilities.size());
  double sum = 0;
  for (std::size_t c = 0; c < result.size(); ++c)
    sum += result[c] = std::exp((log_probability(probabilities[c]) - largest) / temperature);
  for (double& p : result) p /= sum;
  return result;
}

double fit_temperature(const std::function<std::span<const float>(std::size_t)>& probabilities_of,
                       std::span<const int> labels, TemperaturePrior prior) {
  double low = 0.01;
  double high = 100;
  while (high / low > 1 + 1e-7) {
    const double middle = std::sqrt(low * high);
    double slope = -middle * std::log(middle / prior.median) / std::pow(prior.log_deviation, 2);
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const std::span<const float> p = probabilities_of(i);
      const std::vector<double> q = tempered(p, middle);
      for (int c = 0; c < std::ssize(p); ++c)
        slope += (q[c] - (c == labels[i] ? 1 : 0)) * log_probability(p[c]);
    }
    (slope > 0 ? low : high) = middle;
  }
  return std::sqrt(low * high);
}

}  // namespace convlet
