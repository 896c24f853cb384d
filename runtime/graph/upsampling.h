// Which pixels an upsampling mixes, along one axis. GPU code includes this too, so it needs nothing
// of the standard library. All is inlined, so that the CPU's instruction sets share no code.
#pragma once

namespace convlet {

struct UpsampleAxis {
  int input;  // pixels
  int factor;
  bool bilinear;
  bool align_corners;

  /// A pixel of the result is (1 − share) · x[low] + share · x[high].
  struct Source {
    int low;
    int high;
    float share;
  };

  /// The place is a fraction of a pixel before or after position / factor. Keeping the two apart
  /// makes it as accurate on a long axis as on a short one.
  [[gnu::always_inline]] constexpr Source source(int position) const {
    const int own = position / factor, phase = position - own * factor;
    if (!bilinear) return {own, own, 0};
    const int ahead =
        align_corners ? phase * (input - 1) - own * (factor - 1) : 2 * phase + 1 - factor;
    const int low = ahead < 0 ? own - 1 : own;
    if (ahead == 0 || low < 0 || low == input - 1) return {own, own, 0};
    const int whole = align_corners ? input * factor - 1 : 2 * factor;
    return {low, low + 1,
            static_cast<float>(ahead < 0 ? whole + ahead : ahead) / static_cast<float>(whole)};
  }

  /// The share that a pixel of the input has in one of its readers.
  [[gnu::always_inline]] constexpr float share(int pixel, int position) const {
    const Source from = source(position);
    return pixel == from.low ? 1 - from.share : from.share;
  }

  /// The pixels of the result from the first reader to the last are those that read this pixel.
  [[gnu::always_inline]] constexpr int first_reader(int pixel) const {
    int position = pixel * factor;
    while (position > 0 && source(position - 1).high == pixel) --position;
    return position;
  }
  [[gnu::always_inline]] constexpr int last_reader(int pixel) const {
    int position = (pixel + 1) * factor - 1;
    while (position + 1 < input * factor && source(position + 1).low == pixel) ++position;
    return position;
  }
};

}  // namespace convlet
