#pragma once

namespace convlet {

/// The mean and variance by Welford's method, which stays accurate when the mean is large.
struct RunningMoments {
  int count = 0;
  double mean = 0;
  double squares = 0;

  void add(double value) {
    const double apart = value - mean;
    mean += apart / ++count;
    squares += apart * (value - mean);
  }
  double variance() const { return squares / count; }
};

}  // namespace convlet
