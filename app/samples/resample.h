// Resizing an image with a filter.
#pragma once

#include <deque>

#include "app/samples/picture.h"

namespace convlet {

/// Resample::draft differs from bilinear only in how a JPEG is decoded.
inline Resample filter_of(Resample resample) {
  return resample == Resample::draft ? Resample::bilinear : resample;
}

/// Whether the filter has negative weights, so that a sum may lie beyond black or white. Pillow
/// resizes the width first, and rounds and clips before it resizes the height.
inline bool overshoots(Resample filter) {
  return filter == Resample::bicubic || filter == Resample::lanczos;
}

struct Resizing {
  int height = 0;
  int width = 0;
  Resize resize = Resize::stretch;
  Resample resample = Resample::bilinear;
  /// Is applied after resizing, with the same result as if it came first. `height` and `width` are
  /// the sizes before the turn.
  Turn turn = Turn();
};

/// Takes an image row by row, so that a decoder need not hold all of it.
class Resampler {
 public:
  Resampler(ImageShape from, DType dtype, const Resizing& to);

  void add_row(std::span<const std::uint8_t> row);
  /// After the last row.
  Picture take() { return std::move(result_); }

  /// The source pixels that make one pixel along an axis, and their weights.
  struct Taps {
    int first = 0;
    std::vector<float> weights{};
  };

 private:
  template <class Value>
  void add(std::span<const Value> row);
  template <class Value>
  void resize_width(std::span<const float> line, Value* to) const;

  std::vector<Taps> rows_;
  std::vector<Taps> columns_;
  bool is_width_first_;
  bool rounds_between_;
  Picture result_;
  int rows_added_ = 0;
  std::size_t rows_done_ = 0;
  std::deque<std::vector<float>> sums_;  // for the output rows that are still incomplete
};

}  // namespace convlet
