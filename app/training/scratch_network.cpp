#include "app/training/scratch_network.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "app/tasks/registry.h"

namespace convlet {
namespace {

/// The fraction of pixels that equal the one below them and to their right, in 32 of the images.
double flat_fraction(const Images& images) {
  const TensorType type = image_type(images.shape());
  const std::size_t pixel_bytes = bytes_of(images.dtype()) * type.c;
  double pairs = 0, equal = 0;
  for (int i = 0; i < images.count(); i += divide_up(images.count(), 32)) {
    const Pixels pixels = images[i];
    const auto pixel = [&](int y, int x) {
      return std::span(pixels).subspan((y * type.w + x) * pixel_bytes, pixel_bytes);
    };
    for (int y = 0; y + 1 < type.h; ++y)
      for (int x = 0; x + 1 < type.w; ++x, ++pairs)
        equal += std::ranges::equal(pixel(y, x), pixel(y + 1, x + 1)) ? 1 : 0;
  }
  return equal / std::max(pairs, 1.0);
}

/// The filters of a convolution that is followed by a max-pool, and of a second one, if not 0.
struct Stage {
  int pooled = 0;
  int second = 0;
};

/// Each size costs about two to four times as much as the one before.
std::vector<Stage> stages_of_size(int size) {
  const std::array<std::vector<Stage>, 6> sizes{{{{16}, {32, 64}},
                                                 {{16}, {32, 32}, {64, 64}},
                                                 {{32, 32}, {64, 64}, {96, 96}},
                                                 {{32, 32}, {96, 96}, {128, 128}},
                                                 {{48, 48}, {128, 128}, {192, 192}},
                                                 {{64, 64}, {192, 192}, {256, 256}}}};
  return sizes.at(size);
}

/// How often a side must be halved to leave 3 to 5 pixels. Winograd's tiles are 4x4.
int halvings_of(int side) { return side < 6 ? 0 : 1 + halvings_of(side / 2); }

std::string network_of_size(const Dataset::Impl& data, const ImageTraits& images, int size) {
  std::vector<Stage> stages = stages_of_size(size);
  int height = data.shape.height, width = data.shape.width;
  // A large image first gets a narrow stage, and then a stride for the halvings that are left.
  const int halvings = halvings_of(std::max(height, width));
  if (halvings > std::ssize(stages) && stages[0].second > 0) {
    stages[0].second = 0;
    stages.insert(stages.begin(), {16});
  }
  // The last layer needs a feature for each class.
  const auto classes = static_cast<int>(std::min<std::size_t>(data.targets.names.size(), 256));
  stages.back().second = std::max(stages.back().second, round_up(classes, 32));

  const auto stride_for = [&](int side) {
    return 1 << std::max(0, halvings_of(side) - static_cast<int>(stages.size()));
  };
  const auto pair = [](int y, int x) {
    return y == x ? std::to_string(y) : fmt::format("{}x{}", y, x);
  };
  // Strokes need wider first filters than textures do. With many images, a plain border is not
  // worth the time that padding takes.
  const int down = stride_for(height), across = stride_for(width);
  const auto filter_for = [&](int stride) {
    return images.has_plain_background ? stride + 4 : std::max(stride + 1, 3);
  };
  const bool pads =
      !images.has_plain_background || images.are_few() || std::min(height, width) < 28;
  std::string window = pair(filter_for(down), filter_for(across));
  if (down * across > 1) window += ",stride=" + pair(down, across);
  if (pads) window += ",padding=same";
  height = pads ? divide_up(height, down) : (height - filter_for(down)) / down + 1;
  width = pads ? divide_up(width, across) : (width - filter_for(across)) / across + 1;

  std::string text;
  for (const Stage& stage : stages) {
    text += fmt::format("conv({},{},bias=false) ", stage.pooled, window);
    window = "3,padding=1";
    const int y = height >= 6 ? 2 : 1, x = width >= 6 ? 2 : 1;
    if (y * x > 1) text += fmt::format("maxpool({}) ", pair(y, x));
    height /= y, width /= x;
    text += "batchnorm relu ";
    if (stage.second > 0)
      text += fmt::format("conv({},{},bias=false) batchnorm relu ", stage.second, window);
  }
  return text + task_of(data.objective).defaults.scratch_head;
}

}  // namespace

ImageTraits::ImageTraits(const Dataset::Impl& data)
    : count(data[Split::train].images.count()),
      has_plain_background(flat_fraction(data[Split::train].images) > 0.3),
      are_photos(data.photos && !has_plain_background) {}

std::optional<ImageShape> shape_from_scratch(const Photos& photos) {
  if (photos.side <= 64) return std::nullopt;
  const int side = photos.count < 10'000 ? std::min(round_up(photos.side, 32), 128) : 64;
  return ImageShape{3, side, side};
}

bool suits_a_scratch_network(const Dataset::Impl& data) {
  return std::min(data.shape.height, data.shape.width) >= 8;
}

std::string scratch_network(const Dataset::Impl& data, Recipe recipe) {
  if (const auto own = task_of(data.objective).defaults.scratch_network) return own(data);
  const ImageTraits images(data);
  const int balanced = images.are_few() ? 2 : images.has_plain_background ? 1 : 4;
  const int change = recipe == Recipe::fast ? -1 : recipe == Recipe::best ? 1 : 0;
  return network_of_size(data, images, balanced + change);
}

std::string trial_network(const Dataset::Impl& data) {
  return network_of_size(data, ImageTraits(data), 1);
}

}  // namespace convlet
