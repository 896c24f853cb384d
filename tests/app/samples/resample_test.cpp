// Resizing, and the filter that a model remembers. tests/pytorch compares the filters with
// Pillow's.
#include "app/samples/resample.h"

#include <fmt/core.h>

#include <numbers>
#include <numeric>
#include <random>

#include "app/formats/image_file.h"
#include "convlet/convlet.h"
#include "data/pixel_types.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

Picture noise(ImageShape shape, unsigned seed) {
  std::mt19937 random(seed);
  Picture picture = Picture::black(shape);
  for (std::uint8_t& value : picture.pixels) value = random() % 256;
  return picture;
}

/// The weight of every source pixel in one pixel of the result, by the filters' definitions.
std::vector<double> plain_weights(int source, int size, int place, Resample filter) {
  const auto sinc = [](double x) {
    return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
  };
  const double scale = 1.0 * source / size;
  const double widening = filter == Resample::bilinear_no_antialias ? 1 : std::max(scale, 1.0);
  std::vector<double> weights(source);
  for (int k = 0; k < source; ++k) {
    const double x = std::abs(k + 0.5 - (place + 0.5) * scale) / widening;
    if (filter == Resample::lanczos)
      weights[k] = x < 3 ? sinc(x) * sinc(x / 3) : 0;
    else if (filter == Resample::bicubic)
      weights[k] = x < 1   ? 1.5 * x * x * x - 2.5 * x * x + 1
                   : x < 2 ? -0.5 * (x - 1) * (x - 2) * (x - 2)
                           : 0;
    else
      weights[k] = std::max(1 - x, 0.0);
  }
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= sum;
  return weights;
}

double plain_pixel(const Picture& from, ImageShape to, int y, int x, int c, Resample filter) {
  const TensorType type = image_type(from.shape);
  const std::vector<double> rows = plain_weights(type.h, to.height, y, filter);
  const std::vector<double> columns = plain_weights(type.w, to.width, x, filter);
  double sum = 0;
  for (int i = 0; i < type.h; ++i)
    for (int j = 0; j < type.w; ++j)
      sum += rows[i] * columns[j] * values_in<float>(from.pixels)[type.index(0, i, j, c)];
  return sum;
}

TEST(Resampling, MatchesThePlainSumOnOddShapes) {
  std::mt19937 random(0);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (unsigned round = 0; round < 200; ++round) {
    const Resample filter = std::array{Resample::bilinear, Resample::bicubic, Resample::lanczos,
                                       Resample::bilinear_no_antialias}[round % 4];
    Picture from = noise({up_to(6), up_to(20), up_to(20)}, round);
    change_type(from, DType::f32);
    const ImageShape shape{from.shape.channels, up_to(11), up_to(11)};
    Picture resized = from;
    convert(resized, shape, Resize::stretch, filter);
    const float* next = values_in<float>(resized.pixels).data();
    for (int y = 0; y < shape.height; ++y)
      for (int x = 0; x < shape.width; ++x)
        for (int c = 0; c < shape.channels; ++c)
          ASSERT_NEAR(*next++, plain_pixel(from, shape, y, x, c, filter), 1e-5) << round;
  }
}

TEST(Resampling, KeepsAFlatImageFlatWithEveryFilterAndCrop) {
  std::mt19937 random(0);
  const auto side = [&] { return 1 + static_cast<int>(random() % (random() % 2 == 0 ? 4 : 90)); };
  for (std::size_t round = 0; round < 1200; ++round) {
    Picture picture = Picture::black({3, side(), side()}, round % 5 == 0 ? DType::u16 : DType::u8);
    std::ranges::fill(picture.pixels, 255);
    convert(picture, {3, side(), side()}, Resize::crop,
            static_cast<Resample>(round % resample_names.size()));
    ASSERT_THAT(picture.pixels, testing::Each(255)) << round;
  }
}

class ResampledFiles : public InFolder {
 protected:
  static constexpr ImageShape shape{3, 9, 7};

  static Dataset photos(std::optional<Resample> resample = {}) {
    for (unsigned i = 0; i < 20 && !std::filesystem::exists("photos/1/19.jpg"); ++i)
      write(fmt::format("photos/{}/{}.jpg", i % 2, i), encode_jpeg(noise({3, 70, 90}, i)));
    return Dataset::open("photos", {.shape = shape, .resample = resample});
  }
};

TEST_F(ResampledFiles, AJpegIsResizedRowByRowAsItWouldBeWhole) {
  write("a.jpg", encode_jpeg(noise({3, 70, 90}, 0)));
  for (const Resample filter : {Resample::nearest, Resample::bilinear, Resample::lanczos})
    for (const ImageShape wanted : {shape, ImageShape{1, 100, 30}}) {
      Picture whole = decode_image("a.jpg").picture;
      convert(whole, wanted, Resize::crop, filter);
      const DecodeRequest request{.destined = wanted, .resample = filter, .resize = Resize::crop};
      EXPECT_EQ(decode_image("a.jpg", request).picture.pixels, whole.pixels);
    }
}

TEST(Resampling, BeforeATurnGivesWhatItDoesAfterIt) {
  for (int orientation = 1; orientation <= 8; ++orientation)
    for (const Resample filter : {Resample::nearest, Resample::bilinear_no_antialias}) {
      Picture picture = noise({1, 40, 63}, orientation);
      Resampler resampler(picture.shape, DType::u8,
                          {8, 8, Resize::crop, filter, Turn(orientation)});
      for (std::size_t y = 0; y < 40; ++y)
        resampler.add_row(std::span(picture.pixels).subspan(63 * y, 63));
      Picture early = resampler.take();
      turn_upright(early, orientation);
      turn_upright(picture, orientation);
      convert(picture, {1, 8, 8}, Resize::crop, filter);
      EXPECT_EQ(early.pixels, picture.pixels) << orientation;
    }
}

TEST_F(ResampledFiles, AModelReadsDataAgainWithItsOwnFilter) {
  for (const Resample filter : {Resample::lanczos, Resample::draft}) {
    Model trained = Model::create("flatten dense", photos(filter));
    train(trained, photos(filter), {.epochs = 1});
    const Model model = Model::from_bytes(trained.to_bytes());
    EXPECT_EQ(model.data_spec().resample, filter);
    EXPECT_EQ(model.evaluate(photos()).left_out, 18);
    EXPECT_EQ(model.predict(photos()).predictions[0].probabilities,
              model.predict_files({"photos/0/0.jpg"}).predictions[0].probabilities);
  }
}

TEST_F(ResampledFiles, AReleasedModelKeepsDecodingDrafts) {
  const Model model = Model::load(CONVLET_FIXTURES "/release1/model.safetensors");
  EXPECT_EQ(model.data_spec().resample, Resample::draft);
}

}  // namespace
}  // namespace convlet::test
