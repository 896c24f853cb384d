#include "app/api/access.h"
#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

class OwnLoop : public testing::Test {
 protected:
  const Dataset digits = Dataset::open("digits");
  const Model start = Model::create("conv(3,5,stride=3) batchnorm tanh flatten dropout(0.3) dense",
                                    digits, {.normalize = true});
};

TEST_F(OwnLoop, GivesWhatTrainGivesAcrossBatchesOfOtherSizes) {
  const Dataset some =
      digits.subset(Split::train, std::array<std::size_t, 11>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
  Model expected = start;
  const TrainResult result = train(expected, some,
                                   {.epochs = 3,
                                    .batch_size = 4,
                                    .optimizer = Optimizer::sgd,
                                    .learning_rate = 0.02,
                                    .momentum = 0.9,
                                    .schedule = Schedule::constant,
                                    .validation_split = 0,
                                    .shuffle = false,
                                    .seed = 3});
  for (const char* device : {"cpu", "reference"}) {
    Trainer trainer(start, {.optimizer = Optimizer::sgd,
                            .learning_rate = 0.02,
                            .momentum = 0.9,
                            .seed = 3,
                            .device = {device}});
    const std::vector<int> labels = some.labels(Split::train);
    double loss = 0;
    for (int step = 0; step < 9; ++step) {
      const int first = step % 3 * 4, size = std::min(4, 11 - first);
      const double mean =
          trainer
              .step(some.images(Split::train, first, size), std::span(labels).subspan(first, size))
              .nll;
      if (step >= 6) loss += mean * size / 11;
    }
    EXPECT_NEAR(loss, result.epochs[2].loss, 1e-5);
    EXPECT_THAT(
        state_of(trainer.model()).values.parameters,
        testing::Pointwise(testing::FloatNear(1e-5F), state_of(expected).values.parameters));
  }
}

TEST_F(OwnLoop, RefusesBadBatchesAndReportsDivergence) {
  Trainer trainer(start, {.optimizer = Optimizer::sgd, .weight_decay = 1});
  const Tensor two = digits.images(Split::train, 0, 2);
  EXPECT_THAT(failure_of([&] { trainer.step(two, std::array{0}); }),
              fails_with(ErrorKind::input, "2 and 1"));
  EXPECT_THAT(failure_of([&] {
                trainer.step(two, std::array{0, 10});
              }),
              fails_with(ErrorKind::input, "10"));
  EXPECT_THAT(failure_of([&] {
                trainer.step(Tensor({1, 1}, {0}), std::array{0});
              }),
              fails_with(ErrorKind::input, "Nx1x28x28"));
  EXPECT_THROW(for (int step = 0; step < 9; ++step) trainer.step(two, std::array{0, 1}, 1e30),
               Diverged);
}

}  // namespace
}  // namespace convlet::test
