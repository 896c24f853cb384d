// What arrays and tables leave unsaid: the scale of their numbers, and the shape of a flat row.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "data/collector.h"

namespace convlet {

/// Sees every value of a split, and then scales them as 0..1, 0..255 or 0..65535.
class PixelRange {
 public:
  /// False if the value is not finite.
  bool add(double value) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
    return std::isfinite(value);
  }
  /// Fails if they fit none of those, and warns if they use little of it.
  void settle(const std::string& name, bool sixteen_bits, const Collector& collector);
  std::uint8_t to_byte(double value) const {
    return static_cast<std::uint8_t>(std::clamp(value * factor_ + 0.5, 0.0, 255.0));
  }

 private:
  double low_ = 0;
  double high_ = 0;
  double factor_ = 1;
};

/// The shape that is asked for, or a square one, if either has so many values.
std::optional<ImageShape> shape_with(int values, std::optional<ImageShape> wanted);
/// The same, but it fails if there is none.
ImageShape shape_of_flat(const std::string& name, int values, const Collector& collector);

/// From one channel after another to a pixel's channels side by side.
void interleave_channels(Picture& picture);

}  // namespace convlet
