// A 1 is turned until it is no digit at all, and the passes of MC dropout begin to disagree, which
// the mutual information shows. At some angles they may all be fooled alike.
#include <convlet/convlet.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>

namespace {

convlet::Tensor turned(const convlet::Tensor& image, int degrees) {
  constexpr int side = 28;
  constexpr double middle = 13.5;
  const double sin = std::sin(degrees * std::numbers::pi / 180),
               cos = std::cos(degrees * std::numbers::pi / 180);
  convlet::Tensor result = image;
  for (int y = 0; y < side; ++y)
    for (int x = 0; x < side; ++x) {
      const long from_x = std::lround(middle + (x - middle) * cos - (y - middle) * sin);
      const long from_y = std::lround(middle + (x - middle) * sin + (y - middle) * cos);
      const bool inside = from_x >= 0 && from_x < side && from_y >= 0 && from_y < side;
      result.values()[y * side + x] = inside ? image.values()[from_y * side + from_x] : 0;
    }
  return result;
}

}  // namespace

int main() {
  const auto data = convlet::Dataset::open("digits");
  auto model = convlet::Model::create("small-cnn", data);
  convlet::train(model, data, {.epochs = 8});

  const convlet::Tensor one = data.images(convlet::Split::test, 1, 1);
  std::vector<double> doubts;
  std::puts("degrees  class  confidence  mutual information");
  for (int degrees = 0; degrees <= 180; degrees += 15) {
    const convlet::Prediction p =
        model.predict(turned(one, degrees), {.mc_samples = 100}).predictions[0];
    std::printf("%7d%7d%12.2f%7.3f %s\n", degrees, p.class_index, p.confidence,
                p.mutual_information,
                std::string(std::lround(100 * p.mutual_information), '#').c_str());
    doubts.push_back(p.mutual_information);
  }
  return std::ranges::max(doubts) > 5 * doubts[0] ? 0 : 1;
}
