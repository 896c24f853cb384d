#include "app/datasets/load/survey.h"

#include <cmath>

#include "app/datasets/load/decoding.h"
#include "app/samples/dataset_impl.h"
#include "app/samples/glyphs.h"

namespace convlet {
namespace {

constexpr int surveyed_images = 32;
constexpr int surveyed_side = 256;

/// Decodes evenly spaced files. Bad files are ignored here, and reported when the data is read.
void sample_files(std::span<const std::string> files, const DatasetOptions& options,
                  std::size_t room, const auto& visit) {
  std::vector<std::string> sample;
  const std::size_t step = (files.size() + surveyed_images - 1) / surveyed_images;
  for (std::size_t i = 0; i < files.size(); i += step) sample.push_back(files[i]);
  decode_each(
      sample, options, {ImageShape{0, surveyed_side, surveyed_side}, {}, room},
      [](const std::string&, Picture&) {},
      [&](std::size_t /*index*/, DecodeAttempt& attempt) {
        if (!attempt.fault && !attempt.decoded.holds_numbers) visit(attempt.decoded.picture);
        return true;
      });
}

/// Whether the image looks like a photo. In a drawing nearly all neighbouring pixels are equal, and
/// in noise neighbours differ as much as distant pixels do.
bool has_texture(Picture picture) {
  constexpr int side = 32, short_step = 1, long_step = 4;
  const auto [channels, height, width] = picture.shape;
  if (picture.dtype == DType::f32 || !can_convert(channels, 1) ||
      std::min(height, width) < (is_grey(picture) ? 48 : side))
    return false;
  convert(picture, {1, std::min(height, surveyed_side), std::min(width, surveyed_side)},
          Resize::stretch);
  change_type(picture, DType::u8);
  const TensorType type = image_type(picture.shape);
  double pairs = 0, unequal = 0, near_sum = 0, far_sum = 0;
  for (int y = 0; y + long_step < type.h; ++y)
    for (int x = 0; x + long_step < type.w; ++x, ++pairs) {
      const auto difference = [&](int step) {
        return std::abs(picture.pixels[type.index(0, y, x, 0)] -
                        picture.pixels[type.index(0, y + step, x + step, 0)]);
      };
      unequal += difference(short_step) > 1 ? 1 : 0;
      near_sum += difference(short_step);
      far_sum += difference(long_step);
    }
  return unequal > 0.15 * pairs && far_sum > 1.4 * near_sum;
}

class PhotoVote {
 public:
  void add(const Picture& picture) {
    sides_.push_back(std::min({picture.shape.height, picture.shape.width, surveyed_side}));
    photos_ += has_texture(picture) ? 1 : 0;
  }

  std::optional<Photos> result(std::size_t count) {
    if (2 * photos_ <= sides_.size()) return std::nullopt;
    std::ranges::sort(sides_);
    return Photos{count, sides_[sides_.size() / 2]};
  }

 private:
  std::vector<int> sides_;
  std::size_t photos_ = 0;
};

}  // namespace

std::optional<Photos> find_photos(const Sources& sources, const DatasetOptions& options,
                                  std::size_t room) {
  PhotoVote vote;
  std::size_t count = 0;
  for (const std::optional<Source>& source : sources.splits) {
    if (!source) continue;
    if (count == 0)
      sample_files(source->files, options, room, [&](const Picture& one) { vote.add(one); });
    count += source->files.size();
  }
  return vote.result(count);
}

std::optional<Photos> find_photos(const Dataset::Impl& data) {
  PhotoVote vote;
  const Images& images = data.first_split().images;
  for (int i = 0; i < images.count(); i += divide_up(images.count(), surveyed_images))
    vote.add({images.shape(), images[i], images.dtype()});
  std::size_t count = 0;
  for (const LabelledImages& split : data.splits) count += split.images.count();
  return vote.result(count);
}

bool are_in_frame(const Sources& sources, const DatasetOptions& options, std::size_t room) {
  if (!options.glyphs || !options.shape) return false;
  int seen = 0;
  int fitting = 0;
  for (const std::optional<Source>& source : sources.splits)
    if (source)
      sample_files(source->files, options, room, [&](Picture& picture) {
        ++seen;
        if (!can_convert(picture.shape.channels, options.shape->channels)) return;
        convert(picture, *options.shape, options.chosen_resize(), options.chosen_resample());
        if (options.inverts()) invert(picture);
        fitting += is_in_frame(picture, *options.glyphs) ? 1 : 0;
      });
  return 8 * fitting >= 7 * seen && seen >= surveyed_images / 2;
}

}  // namespace convlet
