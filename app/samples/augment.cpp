#include "app/samples/augment.h"

#include <algorithm>
#include <cmath>

#include "app/samples/picture.h"
#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Erases a rectangle with 2% to 25% of the area, and an aspect ratio of up to 3.
void erase_rectangle(std::span<std::uint8_t> image, const TensorType& type, RandomStream& random) {
  const double share = 0.02 + 0.23 * random.uniform();
  const double aspect = std::pow(3.0, 2 * random.uniform() - 1);
  const int height = static_cast<int>(std::ceil(type.h * std::sqrt(share * aspect)));
  const int width = static_cast<int>(std::ceil(type.w * std::sqrt(share / aspect)));
  const int top = static_cast<int>((type.h - height + 1) * random.uniform());
  const int left = static_cast<int>((type.w - width + 1) * random.uniform());
  for (int y = top; y < top + height; ++y)
    std::fill_n(&image[type.index(0, y, left, 0)], width * type.c, 0);
}

}  // namespace

Augmentation Augmentation::parse(std::string_view text) {
  Augmentation result;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string item = lower_case(std::string(trimmed(rest.substr(0, rest.find(',')))));
    rest.remove_prefix(std::min(rest.find(','), rest.size() - 1) + 1);
    const std::size_t equals = item.find('=');
    const std::string_view name = trimmed(std::string_view(item).substr(0, equals));
    const auto amount = [&](auto usual) {
      if (equals == std::string::npos) return usual;
      const auto given = parse_number<decltype(usual)>(trimmed(item.substr(equals + 1)));
      if (!given)
        fail("'{}' has no usable amount; write it as in {}={}", printable(item), name, usual);
      return *given;
    };
    if (name == "shift")
      result.shift = amount(2);
    else if (name == "crop")
      result.crop = amount(0.6);
    else if (item == "flip")
      result.flip = true;
    else if (name == "rotate")
      result.rotate = amount(10.0);
    else if (name == "erase")
      result.erase = amount(0.25);
    else if (item != "none")
      fail("there is no augmentation '{}'; use some of shift=2,crop=0.6,flip,rotate=10,erase=0.25",
           printable(item));
  }
  check(result);
  return result;
}

std::string Augmentation::to_string() const {
  std::string text;
  const auto add = [&](const char* name, double amount) {
    if (amount != 0) text += fmt::format(",{}={}", name, amount);
  };
  add("shift", shift);
  add("crop", crop);
  if (flip) text += ",flip";
  add("rotate", rotate);
  add("erase", erase);
  return text.empty() ? "none" : text.substr(1);
}

void check(const Augmentation& a) {
  const auto within = [](const char* name, double amount, double most) {
    if (!(amount >= 0 && amount <= most))
      fail("{} must be from 0 to {}, not {}", name, most, amount);
  };
  within("shift", a.shift, 10'000);
  within("crop", a.crop, 1);
  within("rotate", a.rotate, 180);
  within("erase", a.erase, 1);
}

void augment(std::span<std::uint8_t> image, ImageShape shape, const Augmentation& augmentation,
             std::uint64_t seed, int epoch, int number, DType dtype) {
  RandomStream random(seed, RandomStream::Purpose::augment, epoch, number);
  const auto either_way = [&](double most) { return most * (2 * random.uniform() - 1); };
  Warp how;
  if (augmentation.crop > 0)
    how.scale = std::sqrt(std::lerp(augmentation.crop, 1.0, random.uniform()));
  how.degrees = either_way(augmentation.rotate);
  how.mirror = augmentation.flip && random.uniform() < 0.5;
  const auto offset = [&](int side) {
    const double whole_pixels = std::floor(either_way(augmentation.shift + 0.5) + 0.5);
    return whole_pixels + either_way(side * (1 - how.scale) / 2);
  };
  how.x = offset(shape.width);
  how.y = offset(shape.height);
  warp(Pixels(image.begin(), image.end()), shape, how, image, dtype);
  shape.channels *= static_cast<int>(bytes_of(dtype));  // black is zero bytes in every type
  if (random.uniform() < augmentation.erase) erase_rectangle(image, image_type(shape), random);
}

}  // namespace convlet
