// How `evaluate --shift` corrupts images. See docs/reference/decisions.md.
#pragma once

#include <array>
#include <cstdint>

#include "app/samples/picture.h"
#include "app/samples/selection.h"

namespace convlet {

/// The darkest and the brightest value among some images, in the units of their pixel type.
struct ValueRange {
  double low = 0;
  double high = 0;

  static ValueRange of(const Selection& images);
};

struct CorruptionSettings {
  double strength = 0;
  ValueRange range{};
  std::uint64_t seed = 0;
  int image = 0;  // its number, on which the noise and the direction of a change depend
};

struct Corruption {
  const char* kind;
  std::array<double, 4> strengths;
  void (*apply)(Picture& picture, const CorruptionSettings& settings);
};

extern const std::array<Corruption, 4> corruptions;

}  // namespace convlet
