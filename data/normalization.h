#pragma once

#include <algorithm>
#include <vector>

namespace convlet {

/// x = (pixel − mean) / deviation, with pixels from 0 to 1. Each list has a number for each
/// channel, or one for them all.
struct Normalization {
  std::vector<float> mean{0};
  std::vector<float> deviation{1};

  bool is_identity() const {
    return std::ranges::count(mean, 0) == std::ssize(mean) &&
           std::ranges::count(deviation, 1) == std::ssize(deviation);
  }
  /// With a number for each channel.
  Normalization for_channels(int channels) const {
    Normalization full{{}, {}};
    for (int c = 0; c < channels; ++c) {
      full.mean.push_back(mean[std::ssize(mean) == channels ? c : 0]);
      full.deviation.push_back(deviation[std::ssize(deviation) == channels ? c : 0]);
    }
    return full;
  }
};

}  // namespace convlet
