#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

class Predictors : public testing::Test {
 protected:
  static std::vector<std::vector<float>> probabilities(const PredictResult& result) {
    std::vector<std::vector<float>> rows;
    rows.reserve(result.predictions.size());
    for (const Prediction& prediction : result.predictions)
      rows.push_back(prediction.probabilities);
    return rows;
  }
  /// The same images in the runtime's order, with white as given.
  template <class Pixel>
  std::vector<Pixel> channels_last(float white) const {
    std::vector<Pixel> pixels;
    for (int n = 0; n < count; ++n)
      for (int pixel = 0; pixel < area; ++pixel)
        for (int c = 0; c < shape.channels; ++c)
          pixels.push_back(static_cast<Pixel>(level(n, c, pixel) * white / 255));
    return pixels;
  }
  Tensor tensor(int images = count) const {
    std::vector<float> values;
    for (int n = 0; n < images; ++n)
      for (int c = 0; c < shape.channels; ++c)
        for (int pixel = 0; pixel < area; ++pixel) values.push_back(level(n, c, pixel) / 255);
    return {{images, shape.channels, shape.height, shape.width}, values};
  }
  static float level(int n, int c, int pixel) {
    return static_cast<float>((n * 89 + c * 53 + pixel * pixel * 7) % 256);
  }

  static constexpr int count = 11, area = 30;
  const ImageShape shape{5, 6, 5};
  const Model model =
      Model::create("conv(16,1) conv(16,3) batchnorm relu flatten dropout(0.3) dense", shape,
                    {"a", "b", "c"}, {.mean = {0.1, 0.2, 0.3, 0.4, 0.5}});
};

TEST_F(Predictors, GiveWhatTheModelGivesForAnyCountCallAfterCall) {
  const PredictOptions options{.mc_samples = 3, .batch_size = 4};
  Predictor predictor(model, options);
  for (const int images : {1, 1, 11, 2, 0, 7, 3, 5, 1})
    EXPECT_EQ(probabilities(predictor.predict(tensor(images))),
              probabilities(model.predict(tensor(images), options)))
        << images;
}

TEST_F(Predictors, TakeEachPixelTypeAndOrder) {
  Predictor predictor(model);
  const auto expected = probabilities(predictor.predict(tensor()));
  EXPECT_NE(expected[0], expected[1]);
  EXPECT_EQ(probabilities(predictor.predict(
                {channels_last<std::uint8_t>(255).data(), PixelType::uint8, count, shape})),
            expected);
  EXPECT_EQ(probabilities(predictor.predict(
                {channels_last<std::uint16_t>(65535).data(), PixelType::uint16, count, shape})),
            expected);
  EXPECT_EQ(probabilities(predictor.predict(
                {channels_last<float>(1).data(), PixelType::float32, count, shape})),
            expected);
}

TEST_F(Predictors, StreamInOrderAndKeepNothing) {
  Predictor predictor(model, {.batch_size = 4});
  PredictResult streamed;
  const PredictResult result = predictor.predict(
      tensor(), [&](Prediction&& one) { streamed.predictions.push_back(std::move(one)); });
  EXPECT_TRUE(result.predictions.empty());
  EXPECT_EQ(probabilities(streamed), probabilities(model.predict(tensor())));
}

TEST_F(Predictors, OutliveTheirModels) {
  std::optional<Predictor> predictor;
  std::vector<std::vector<float>> expected;
  {
    const Model other = Model::create("flatten dense", shape, model.classes());
    const PredictOptions options{.ensemble = {other}};
    predictor.emplace(model, options);
    expected = probabilities(model.predict(tensor(), options));
  }
  EXPECT_EQ(probabilities(predictor->predict(tensor())), expected);
}

TEST_F(Predictors, StopWhenAskedAndThenWorkAgain) {
  int asked = 0;
  Predictor predictor(model, {.batch_size = 4, .should_stop = [&] { return ++asked == 2; }});
  EXPECT_THAT([&] { predictor.predict(tensor()); },
              testing::Throws<Error>(testing::Property(&Error::kind, ErrorKind::interrupted)));
  EXPECT_EQ(probabilities(predictor.predict(tensor())), probabilities(model.predict(tensor())));
}

TEST_F(Predictors, RefuseAWrongView) {
  Predictor predictor(model);
  std::vector<float> pixels = channels_last<float>(1);
  EXPECT_THAT(failure_of([&] {
                predictor.predict({pixels.data(), PixelType::float32, 1, {1, 6, 5}});
              }),
              fails_with(ErrorKind::input, "5x6x5", "1x6x5"));
  EXPECT_THAT(failure_of([&] {
                predictor.predict({nullptr, PixelType::uint8, 1, shape});
              }),
              fails_with(ErrorKind::input));
  pixels.back() = std::numeric_limits<float>::quiet_NaN();
  EXPECT_THAT(failure_of([&] {
                predictor.predict({pixels.data(), PixelType::float32, count, shape});
              }),
              fails_with(ErrorKind::input, "image 10"));
}

TEST(Errors, HaveAKindAnOptionAndACause) {
  const Model model = Model::create("flatten dense", {1, 2, 2}, {"a", "b"});
  try {
    const Predictor predictor(model, {.mc_samples = 5});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::option);
    EXPECT_EQ(error.option(), "mc_samples");
    EXPECT_EQ(error.cause(), "MC dropout needs dropout, and the model has none");
    EXPECT_THAT(error.what(), testing::EndsWith("leave out mc_samples"));
  }
}

}  // namespace
}  // namespace convlet::test
