#include <cmath>

#include "convlet/convlet.h"
#include "model/pass_statistics.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

double entropy_of_two(double p) { return -p * std::log(p) - (1 - p) * std::log(1 - p); }

TEST(PassStatistics, FollowTheirDefinitions) {
  PassStatistics statistics(2);
  for (const float p : {1.0F, 0.4F, 0.4F}) statistics.add(std::array{p, 1 - p});
  const ClassUncertainty result = statistics.summary();
  EXPECT_EQ(result.class_index, 0);  // by the mean, though class 1 has more votes
  EXPECT_NEAR(result.confidence, 0.6, 1e-7);
  EXPECT_NEAR(result.standard_deviation, std::sqrt((0.16 + 0.04 + 0.04) / 3), 1e-7);
  EXPECT_NEAR(result.entropy, entropy_of_two(0.6), 1e-7);
  EXPECT_NEAR(result.mutual_information, entropy_of_two(0.6) - 2 * entropy_of_two(0.4) / 3, 1e-7);
  EXPECT_NEAR(result.variation_ratio, 1.0 / 3, 1e-12);
}

class Predicting : public testing::Test {
 protected:
  const Dataset digits = Dataset::open("digits");
  const Tensor images = digits.images(Split::test, 0, 23);
};

TEST_F(Predicting, AnImagesResultDependsOnNoOtherImage) {
  const Model model = Model::create(
      "conv(9,3) batchnorm gelu dropout2d(0.2) conv(7,3) relu maxpool(4) flatten dense(70) "
      "dropout(0.5) dense",
      digits);
  const auto all = model.predict(images, {.mc_samples = 5, .device = {"cpu", 1}}).predictions;
  const auto some = model
                        .predict(digits.images(Split::test, 10, 13),
                                 {.mc_samples = 5, .batch_size = 4, .device = {"cpu", 3}})
                        .predictions;
  for (std::size_t i = 0; i < some.size(); ++i) {
    EXPECT_EQ(some[i].probabilities, all[10 + i].probabilities);
    EXPECT_EQ(some[i].mutual_information, all[10 + i].mutual_information);
    EXPECT_GT(some[i].mutual_information, 0);
  }
  EXPECT_NE(model.predict(images, {.mc_samples = 5, .seed = 1, .device = {"cpu", 1}})
                .predictions[0]
                .probabilities,
            all[0].probabilities);
}

TEST_F(Predicting, BatchNormKeepsItsRunningStatisticsInEveryPass) {
  // So rare a drop never happens here, which leaves batch norm as the only possible difference.
  const Model model = Model::create("flatten dense(8) dropout(0.00002) batchnorm dense", digits);
  EXPECT_THAT(model.predict(images, {.mc_samples = 3}).predictions[4].probabilities,
              testing::Pointwise(testing::FloatNear(1e-5F),
                                 model.predict(images).predictions[4].probabilities));
}

TEST_F(Predicting, TensorsDataSetsAndFilesAgree) {
  const Model model = Model::create("flatten dense", digits);
  const std::vector<float> expected = model.predict(images).predictions[22].probabilities;
  EXPECT_EQ(model.predict(digits).predictions[22].probabilities, expected);
  const Prediction named = model.predict_files({"digits"}).predictions[22];
  EXPECT_EQ(named.probabilities, expected);
  EXPECT_EQ(named.input, "digits[22]");
  EXPECT_TRUE(model.predict(digits.images(Split::test, 0, 0)).predictions.empty());
}

TEST_F(Predicting, RefusesWhatItCannotAnswer) {
  const Model model = Model::create("flatten dropout(0) dense", digits);
  EXPECT_THAT(failure_of([&] { model.predict(images, {.mc_samples = 5}); }),
              fails_for_option("mc_samples"));
  EXPECT_THAT(failure_of([&] {
                model.predict(Tensor({1, 2}, {0, 0}));
              }),
              fails_with(ErrorKind::input, "Nx1x28x28", "1x2"));
  Tensor spoilt = images;
  spoilt.values()[3] = NAN;
  EXPECT_THAT(failure_of([&] { model.predict(spoilt); }), fails_with(ErrorKind::input, "finite"));
}

}  // namespace
}  // namespace convlet::test
