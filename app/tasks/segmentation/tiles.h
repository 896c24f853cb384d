// Runs the passes over an image of any size, in as many tiles as the memory requires.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "app/inference/sampler.h"
#include "app/samples/picture.h"

namespace convlet {

/// The results for a rectangle of an image, in rows.
struct Tile {
  int top = 0;
  int left = 0;
  int height = 0;
  int width = 0;
  std::vector<float> probabilities{};  // the mean over the passes, with any temperature applied
  std::vector<std::uint8_t> classes{};
  std::vector<float> entropy{};
  std::vector<float> mutual_information{};

  /// Calls visit(index in the tile, index in the image) for each pixel.
  void for_each_pixel(int image_width, const auto& visit) const {
    for (std::size_t y = 0, i = 0; y < std::size_t{1} * height; ++y)
      for (int x = 0; x < width; ++x) visit(i++, (top + y) * image_width + left + x);
  }
};

/// From 0 to 1 as 0 to 255.
inline std::uint8_t byte_of(float share) {
  return share > 0 ? static_cast<std::uint8_t>(std::min(256 * share, 255.0F)) : 0;
}

/// Draws a tile into a grey picture of the whole image. White is log(classes), the most there can
/// be.
void draw_uncertainty(const Tile& tile, PixelMeasure measure, Picture& whole);

/// The tiles that `visit` gets cover the image once. Their inputs overlap by the network's
/// receptive field, so the results do not depend on the tiling. Returns each class's area.
std::vector<Area> predict_tiles(Sampler& sampler, const Picture& image, int mc_samples,
                                const std::function<void(const Tile&)>& visit);

}  // namespace convlet
