// Finds near-duplicate images.
#include <algorithm>
#include <cmath>

#include "app/datasets/load/survey.h"
#include "app/datasets/similar_pairs.h"
#include "app/samples/picture.h"

namespace convlet {
namespace {

/// For images with masks, it is that of their thumbnails.
ImageShape stored_shape(const AllSamples& images) {
  return images.data().first_split().images.shape();
}

/// Grey, and at most 32 pixels on a side.
class Thumbnails {
 public:
  explicit Thumbnails(const AllSamples& images)
      : images_(images),
        shape_{1, std::min(stored_shape(images).height, 32),
               std::min(stored_shape(images).width, 32)} {
    const Dataset::Impl& data = images.data();
    if (stored_shape(images) == shape_ && data.dtype() == DType::u8) return;
    const auto on_disk = [](const LabelledImages& split) { return split.images.on_disk(); };
    copies_ = Images(shape_, std::ranges::any_of(data.splits, on_disk) ? 0 : SIZE_MAX);
    copies_.reserve(images.count());
    for (const LabelledImages& split : data.splits)
      for (int i = 0; i < split.images.count(); ++i) {
        Picture picture = displayable(split.images, i);
        convert(picture, shape_, Resize::stretch);
        copies_.append(picture.pixels);
      }
  }

  int width() const { return shape_.width; }
  Pixels operator[](int sample) const {
    if (copies_.count() > 0) return copies_[sample];
    Pixels pixels;
    images_.read(sample, pixels);
    return pixels;
  }

 private:
  const AllSamples& images_;
  ImageShape shape_;
  Images copies_;
};

/// Pearson's correlation, summed in integers so that it vectorizes exactly. It is 0 for a flat
/// image.
template <class Value>
double correlation(const std::vector<Value>& a, const std::vector<Value>& b) {
  int sum_a = 0, sum_b = 0, aa = 0, bb = 0, ab = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const std::int16_t x = a[i], y = b[i];
    sum_a += x, sum_b += y, aa += x * x, bb += y * y, ab += x * y;
  }
  const auto n = static_cast<double>(a.size());
  const double spread = (n * aa - 1.0 * sum_a * sum_a) * (n * bb - 1.0 * sum_b * sum_b);
  return spread > 0 ? (n * ab - 1.0 * sum_a * sum_b) / std::sqrt(spread) : 0;
}

Pixels mirrored(Pixels pixels, int width) {
  for (auto row = pixels.begin(); row != pixels.end(); row += width) std::reverse(row, row + width);
  return pixels;
}

/// Differences between diagonal neighbours. They distinguish two photos of similar scenes.
std::vector<std::int16_t> edges_of(const Pixels& pixels, int width) {
  std::vector<std::int16_t> steps(pixels.size() - width - 1);
  for (std::size_t i = 0; i < steps.size(); ++i)
    steps[i] = static_cast<std::int16_t>(pixels[i] - pixels[i + width + 1]);
  return steps;
}

/// The Laplacian, clipped so that every place counts about equally. It distinguishes photos whose
/// edges are mostly one shared outline, such as the disc of a retina.
std::vector<std::int16_t> texture_of(const Pixels& pixels, int width) {
  constexpr int limit = 4;
  std::vector<std::int16_t> values(pixels.size() - width - width);
  for (std::size_t i = width; i < pixels.size() - width; ++i)
    values[i - width] = static_cast<std::int16_t>(std::clamp(
        4 * pixels[i] - pixels[i - 1] - pixels[i + 1] - pixels[i - width] - pixels[i + width],
        -limit, limit));
  return values;
}

/// to = (a + b) − mean(a + b)
void centre(const Pixels& a, const Pixels& b, std::vector<float>& to) {
  int sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] + b[i];
  const float mean = static_cast<float>(sum) / static_cast<float>(a.size());
  to.resize(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) to[i] = static_cast<float>(a[i] + b[i]) - mean;
}

// Drawings need a higher threshold than photos: MNIST's closest distinct pair has a correlation of
// 0.992.
Similarity similarity_of_drawings(const Thumbnails& thumbnails) {
  constexpr double least = 0.995;
  return {[&](int sample, std::vector<float>& vector) {
            const Pixels pixels = thumbnails[sample];
            centre(pixels, pixels, vector);
          },
          least, [&](int i, int j) { return correlation(thumbnails[i], thumbnails[j]) >= least; }};
}

/// Texture is compared only if the thumbnails are reductions. Otherwise JPEG's noise would change
/// it.
Similarity similarity_of_photos(const Thumbnails& thumbnails, bool compares_texture) {
  constexpr double least = 0.96, least_of_edges = 0.85, least_of_texture = 0.75;
  const int width = thumbnails.width();
  const auto are_alike = [=](const Pixels& a, const Pixels& b) {
    return correlation(a, b) >= least &&
           correlation(edges_of(a, width), edges_of(b, width)) >= least_of_edges &&
           (!compares_texture ||
            correlation(texture_of(a, width), texture_of(b, width)) >= least_of_texture);
  };
  return {[&, width](int sample, std::vector<float>& vector) {
            const Pixels pixels = thumbnails[sample];
            centre(pixels, mirrored(pixels, width), vector);
          },
          least,
          [&, width, are_alike](int i, int j) {
            const Pixels a = thumbnails[i], b = thumbnails[j];
            return are_alike(a, b) || are_alike(a, mirrored(b, width));
          }};
}

}  // namespace

void join_similar_images(const AllSamples& images, std::span<const int> candidates,
                         DisjointSets& sets) {
  // Smaller images, and signals, correlate by chance.
  constexpr int shortest_side = 8;
  const int side = std::min(stored_shape(images).height, stored_shape(images).width);
  if (side < shortest_side) return;
  const Thumbnails thumbnails(images);
  join_similar(candidates,
               find_photos(images.data()) ? similarity_of_photos(thumbnails, side >= 64)
                                          : similarity_of_drawings(thumbnails),
               sets);
}

}  // namespace convlet
