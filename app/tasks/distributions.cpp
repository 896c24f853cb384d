#include "app/tasks/distributions.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace convlet {

double student_975(double degrees_of_freedom) {
  const double v = degrees_of_freedom;
  return normal_975 + (2.37227 + (2.82250 + (2.55585 + 1.58953 / v) / v) / v) / v;
}

std::pair<double, double> wilson_interval(double share, double trials) {
  const double z = normal_975, n = trials;
  const double middle = (share * n + z * z / 2) / (n + z * z);
  const double reach = z / (n + z * z) * std::sqrt(n * share * (1 - share) + z * z / 4);
  return {std::max(middle - reach, 0.0), std::min(middle + reach, 1.0)};
}

double binomial_p_value(double share, double trials, double bound) {
  constexpr double rounding = 1e-7;
  const double n = std::floor(trials + rounding), hits = share * n;
  if (hits >= n) return 1;
  double log_chance = n * std::log1p(-bound), sum = 0;  // of exactly k hits
  for (std::int64_t k = 0; k < hits + 1; ++k) {
    sum += std::min(hits + 1 - k, 1.0) * std::exp(log_chance);
    log_chance += std::log((n - k) / (k + 1) * bound / (1 - bound));
  }
  return sum;
}

double interpolate(std::span<const double> sorted, double index) {
  return std::lerp(sorted[static_cast<std::size_t>(std::floor(index))],
                   sorted[static_cast<std::size_t>(std::ceil(index))], index - std::floor(index));
}

}  // namespace convlet
