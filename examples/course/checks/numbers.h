// Test tensors with guard zones around them, and the comparison of a result with the right one.
#pragma once

#include <bit>
#include <span>

#include "exercise.h"

namespace checks {

using exercise::Tensor;
using tiny::Shape;
using Floats = std::vector<float>;

inline Floats random_floats(Shape shape, std::uint64_t key, float low = -1, float high = 1) {
  Floats values(shape.size());
  for (int i = 0; i < shape.size(); ++i) values[i] = low + (high - low) * tiny::uniform(key, i);
  return values;
}

inline bool close(float got, float expected) {
  return std::abs(got - expected) <= 1e-4F * (0.1F + std::abs(expected));
}

inline bool close(const Floats& got, const Floats& expected) {
  return std::ranges::equal(got, expected, [](float a, float b) { return close(a, b); });
}

/// A tensor between two zones of NaN. Reading a zone spoils the result, and writing one is seen.
class Guarded {
 public:
  /// With no values, it is zero.
  Guarded(const char* name, Shape shape, Floats values = {})
      : name_(name), shape_(shape), start_(std::move(values)) {
    start_.resize(shape.size());
    memory_.assign(zone + shape.size() + zone, std::bit_cast<float>(guard));
    std::ranges::copy(start_, memory_.begin() + zone);
  }

  Tensor tensor() { return {{shape_, &memory_[zone]}, name_}; }
  Floats values() const { return {memory_.begin() + zone, memory_.end() - zone}; }

  void require_intact_zones() const {
    for (int i = -zone; i < shape_.size() + zone; ++i)
      if ((i < 0 || i >= shape_.size()) && std::bit_cast<std::uint32_t>(memory_[zone + i]) != guard)
        fail("you wrote out of bounds, to float ", i, " of ", name_, ", which has ", shape_.size(),
             '.');
  }

  void require_unchanged() const {
    require_intact_zones();
    if (values() != start_) fail("you changed ", name_, ", which is an input and is needed again.");
  }

  /// Fails at the first element that is not as expected.
  void require(const Floats& expected, const std::string& hint) const {
    require_intact_zones();
    const Floats got = values();
    for (int i = 0; i < shape_.size(); ++i) {
      if (close(got[i], expected[i])) continue;
      const std::string difference =
          text(name_, index(i), " differs: got ", got[i], ", expected ", expected[i], '.');
      if (std::isnan(got[i]))
        fail("you read out of bounds, or used a variable that was never set.\n  ", difference);
      if (got == start_) fail("you left ", name_, " as it was.\n  ", difference);
      fail(hint, "\n  ", difference,
           got[i] == start_[i] ? " It is unchanged, so check the bounds of your loops." : "");
    }
  }

 private:
  static constexpr int zone = 4096;
  /// A signalling NaN, so that even adding to it changes its bits.
  static constexpr std::uint32_t guard = 0x7FA00001;

  std::string index(int i) const {
    const auto [n, h, w, c] = shape_;
    if (h * w == 1) return text('(', i / c, ", ", i % c, ')');
    return text('(', i / (h * w * c), ", ", i / (w * c) % h, ", ", i / c % w, ", ", i % c, ')');
  }

  const char* name_;
  Shape shape_;
  Floats start_, memory_;
};

/// What a typical mistake would give, and what to say about it.
struct Mistake {
  Floats result;
  std::string hint;
};

inline std::string hint_for(const Floats& got, const std::vector<Mistake>& mistakes,
                            const std::string& otherwise) {
  for (const Mistake& mistake : mistakes)
    if (close(got, mistake.result)) return mistake.hint;
  return otherwise;
}

}  // namespace checks
