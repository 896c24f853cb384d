// Cuts training crops, with the same augmentation for an image and its mask.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "app/model/model_state.h"
#include "app/samples/augment.h"
#include "app/tasks/segmentation/segmentation.h"
#include "data/pixel_types.h"
#include "model/runner.h"
#include "runtime/graph/random.h"

namespace convlet {
namespace {

/// A pixel of one of a split's images.
struct Spot {
  int image, y, x;
};

/// Where a crop comes from. `warp` has the position of its centre.
struct Cut {
  int image = 0;
  Warp warp{};
};

struct Crop {
  Picture image, mask;
};

/// The image is interpolated bilinearly, and the mask takes the nearest pixel. Beyond the image's
/// edge, its pixels are repeated and the mask is ignored.
Crop cut_out(const LabelledImages& from, const Cut& cut, ImageShape shape) {
  const Warp& how = cut.warp;
  const double angle = how.degrees * std::numbers::pi / 180;
  const double cos = how.scale * std::cos(angle), sin = how.scale * std::sin(angle);
  const double middle_y = (shape.height - 1) / 2.0, middle_x = (shape.width - 1) / 2.0;
  const ImageShape whole = from.whole.shape_of(cut.image);
  const auto range = [](double centre, double reach, int side) {
    const int first = std::clamp(static_cast<int>(std::floor(centre - reach)), 0, side - 1);
    return std::pair(first,
                     std::clamp(static_cast<int>(centre + reach) + 2, first + 1, side) - first);
  };
  const auto [top, height] =
      range(how.y, std::abs(cos) * middle_y + std::abs(sin) * middle_x, whole.height);
  const auto [left, width] =
      range(how.x, std::abs(sin) * middle_y + std::abs(cos) * middle_x, whole.width);
  const Picture image = from.whole.part(cut.image, top, left, height, width);
  const Picture mask = from.masks.part(cut.image, top, left, height, width);

  Crop crop{Picture::black(shape, image.dtype), Picture::black({1, shape.height, shape.width})};
  const double last_y = height - 1, last_x = width - 1, centre_y = how.y - top,
               centre_x = how.x - left;
  const TensorType type = image_type(image.shape);
  with_values(image.dtype, crop.image.pixels, [&]<class Value>(std::span<Value> values) {
    const Value* source = values_in<Value>(image.pixels).data();
    Value* to = values.data();
    std::uint8_t* label = crop.mask.pixels.data();
    for (int row = 0; row < shape.height; ++row)
      for (int column = 0; column < shape.width; ++column) {
        const double down = row - middle_y, across = (how.mirror ? -1 : 1) * (column - middle_x);
        const double true_y = centre_y + sin * across + cos * down;
        const double true_x = centre_x + cos * across - sin * down;
        const double y = std::clamp(true_y, 0.0, last_y), x = std::clamp(true_x, 0.0, last_x);
        const int y0 = static_cast<int>(y), x0 = static_cast<int>(x);
        const auto below = static_cast<float>(y - y0), right = static_cast<float>(x - x0);
        *label++ = std::abs(y - true_y) > 0.5 || std::abs(x - true_x) > 0.5
                       ? ignored_pixel
                       : mask.pixels[(y0 + (below > 0.5F)) * type.w + x0 + (right > 0.5F)];
        const Value* at = source + type.index(0, y0, x0, 0);
        const int to_right = right > 0 ? type.c : 0, to_below = below > 0 ? type.w * type.c : 0;
        const auto along = [&](const Value* pixel) {
          return pixel[0] + right * (static_cast<float>(pixel[to_right]) - pixel[0]);
        };
        for (int c = 0; c < type.c; ++c, ++at)
          *to++ =
              to_right + to_below == 0
                  ? *at
                  : nearest_pixel<Value>(along(at) + below * (along(at + to_below) - along(at)));
      }
  });
  return crop;
}

/// For each rare class, up to 16 of its pixels in each image that has it.
std::vector<std::vector<Spot>> spots_of_rare_classes(const Selection& training) {
  const std::vector<double> shares = class_shares(training);
  const auto is_rare = [&](std::size_t c) { return shares[c] < 0.25 / shares.size(); };
  std::vector<std::vector<Spot>> spots(shares.size());
  for (int i = 0; i < training.size(); ++i) {
    const ImageShape shape = training.from->masks.shape_of(training.indices[i]);
    std::array<int, ignored_pixel + 1> every{}, seen{};
    for (std::size_t c = 0; const float share : training.values(i)) {
      if (share > 0 && is_rare(c))
        every.at(c) = static_cast<int>(share * image_type(shape).size() / 16) + 1;
      ++c;
    }
    if (std::ranges::max(every) == 0) continue;
    for (int at = 0; const std::uint8_t c : training.from->masks[training.indices[i]].pixels) {
      if (every.at(c) > 0 && seen.at(c)++ % every.at(c) == 0)
        spots[c].push_back({training.indices[i], at / shape.width, at % shape.width});
      ++at;
    }
  }
  std::erase_if(spots, [](const std::vector<Spot>& of_class) { return of_class.empty(); });
  return spots;
}

/// Each class is equally likely. Null if there is none.
const Spot* any_spot(const std::vector<std::vector<Spot>>& spots, RandomStream& random) {
  const auto any_of = [&](const auto& list) {
    return &list[static_cast<std::size_t>(random.uniform() * list.size())];
  };
  return spots.empty() ? nullptr : any_of(*any_of(spots));
}

class MaskCropper final : public Cropper {
 public:
  MaskCropper(const ModelState& model, const Selection& training, const TrainPlan& plan)
      : shape_(model.shape()), classes_(model.architecture.outputs), plan_(plan) {
    if (plan.shuffle && plan.epochs > 0) rare_spots_ = spots_of_rare_classes(training);
  }

  Selection epoch_of(const Selection& training) const override {
    return epoch_of_crops(training, shape_);
  }

  LabelledImages for_training(const Selection& order, int epoch, int first, int count,
                              Cores* cores) const override {
    std::vector<Crop> crops(count);
    for_each_on(cores, count, [&](int i) {
      RandomStream random(plan_.seed, RandomStream::Purpose::crop, epoch, first + i);
      const Cut cut = training_cut(*order.from, order.indices[first + i], random);
      Picture& image = (crops[i] = cut_out(*order.from, cut, shape_)).image;
      if (const double erase = plan_.augmentation.erase; erase > 0)
        augment(image.pixels, shape_, {.erase = erase}, plan_.seed, epoch, first + i, image.dtype);
    });
    return as_samples(crops, order.from->images);
  }

  LabelledImages for_validation(const Selection& validation) const override {
    constexpr int most = 48;
    const Selection places = epoch_of(validation);
    const int count = std::min(places.size(), most);
    const std::vector<std::vector<Spot>> rare = spots_of_rare_classes(validation);
    std::vector<Crop> crops;
    crops.reserve(count);
    for (int i = 0; i < count; ++i) {
      RandomStream random(0, RandomStream::Purpose::crop, 0, i);
      const int image = places.indices[std::int64_t{i} * places.size() / count];
      const Spot* spot = i % 3 == 0 ? any_spot(rare, random) : nullptr;
      crops.push_back(
          cut_out(*validation.from, plain_cut(*validation.from, image, random, spot), shape_));
    }
    return count > 0 ? as_samples(crops, validation.from->images) : LabelledImages{};
  }

 private:
  /// At whole pixels, inside the image as far as it fits. A `spot` overrides `image`, and the crop
  /// lies over it.
  Cut plain_cut(const LabelledImages& from, int image, RandomStream& random,
                const Spot* spot) const {
    if (spot != nullptr) image = spot->image;
    const auto centre = [&](int side, int whole, int Spot::*coordinate) {
      const int room = std::max(whole - side, 0);
      const double start = spot != nullptr
                               ? spot->*coordinate - side * (0.25 + random.uniform() / 2)
                               : (room + 1) * random.uniform();
      return std::clamp(static_cast<int>(start), 0, room) + (side - 1) / 2.0;
    };
    const ImageShape whole = from.whole.shape_of(image);
    return {image,
            {.x = centre(shape_.width, whole.width, &Spot::x),
             .y = centre(shape_.height, whole.height, &Spot::y)}};
  }

  /// If any classes are rare, a third of the crops are placed over one of them.
  Cut training_cut(const LabelledImages& from, int image, RandomStream& random) const {
    const bool seeks_rare = !rare_spots_.empty() && random.uniform() < 1.0 / 3;
    Cut cut = plain_cut(from, image, random, seeks_rare ? any_spot(rare_spots_, random) : nullptr);
    const Augmentation& wanted = plan_.augmentation;
    const auto either_way = [&](double most) { return most * (2 * random.uniform() - 1); };
    Warp& how = cut.warp;
    if (wanted.crop > 0) how.scale = std::sqrt(std::lerp(wanted.crop, 1.0, random.uniform()));
    how.degrees = either_way(wanted.rotate);
    how.mirror = wanted.flip && random.uniform() < 0.5;
    for (double* place : {&how.x, &how.y})
      *place += std::floor(either_way(wanted.shift + 0.5) + 0.5);
    return cut;
  }

  LabelledImages as_samples(const std::vector<Crop>& crops, const Images& like) const {
    LabelledImages samples{Images(shape_, SIZE_MAX, like.dtype()), {}};
    samples.images.reserve(crops.size());
    for (const auto& [image, mask] : crops) {
      samples.images.append(image.pixels);
      samples.masks.append(mask);
      std::array<int, ignored_pixel + 1> counts{};
      for (const std::uint8_t c : mask.pixels) ++counts.at(c);
      for (int c = 0; c < classes_; ++c)
        samples.values.push_back(static_cast<float>(1.0 * counts.at(c) / mask.pixels.size()));
    }
    return samples;
  }

  ImageShape shape_;
  int classes_;
  const TrainPlan& plan_;
  std::vector<std::vector<Spot>> rare_spots_;
};

}  // namespace

Selection epoch_of_crops(const Selection& training, ImageShape crop) {
  constexpr double most_crops = 1000;
  const auto room_in = [&](int image) {
    const ImageShape whole = training.from->whole.shape_of(image);
    return 1.0 * whole.height * whole.width / crop.height / crop.width;
  };
  double room = 0;
  for (const int image : training.indices) room += room_in(image);
  Selection epoch = training.with({});
  for (const int image : training.indices)
    epoch.indices.insert(
        epoch.indices.end(),
        std::max(std::lround(room_in(image) * std::min(most_crops / room, 1.0)), 1L), image);
  return epoch;
}

std::unique_ptr<Cropper> make_cropper(const ModelState& model, const Selection& training,
                                      const TrainPlan& plan) {
  return std::make_unique<MaskCropper>(model, training, plan);
}

}  // namespace convlet
