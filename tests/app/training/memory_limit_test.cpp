// Memory limits on the CPU. tests/gpu has the same on a card.
#include <fmt/core.h>

#include "app/api/access.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

class MemoryLimits : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "the sanitizers' own memory counts as the process's";
#endif
    write_stripes("d", "train", 150);
  }

  /// 64 images take about 100 MiB of activations.
  static Outcome train(const std::string& middle, const std::string& flags) {
    return convlet_run("train d --model 'conv(32,3,padding=30) " + middle +
                       " dropout(0.3) avgpool(8) flatten dense' --batch-size 64 --epochs 1 "
                       "--optimizer sgd --device cpu " +
                       flags);
  }
  static std::vector<float> weights(const std::string& file) {
    return state_of(Model::load(file)).values.parameters;
  }
};

TEST_F(MemoryLimits, SplitTheBatchAndChangeOnlyRounding) {
  constexpr int wine = on_windows ? 18 : 0;  // MiB of its own, which count as the process's
  const auto limit = [](int mib) { return fmt::format(" --memory-limit {}MiB", mib + wine); };
  const Outcome whole = train("tanh", "-o whole");
  const Outcome split = train("tanh", "-o split" + limit(24));
  EXPECT_THAT(split.err, mentions("runs in micro-batches of"));
  EXPECT_GT(whole.peak_bytes, 80 << 20);
  EXPECT_LE(split.peak_bytes, (24 + wine) << 20);
  EXPECT_THAT(weights("split"), testing::Pointwise(testing::FloatNear(1e-6F), weights("whole")));

  const double predicted =
      convlet_run("explain whole --batch-size 64 --optimizer sgd --device cpu --json")
          .json()
          .at("peak_bytes");
  EXPECT_NEAR(predicted, whole.peak_bytes, 0.1 * predicted);
  const std::string rows = convlet_run("predict whole d --mc-samples 2").out;
  EXPECT_THAT(rows, mentions("\nd[149],"));
  const Outcome limited = convlet_run("predict whole d --mc-samples 2" + limit(20));
  EXPECT_EQ(limited.out, rows) << limited.err;
  EXPECT_LE(limited.peak_bytes, (20 + wine) << 20);
}

TEST_F(MemoryLimits, NeverChangeBatchNormSilently) {
  const Outcome refused = train("batchnorm", "--memory-limit 40MiB");
  EXPECT_EQ(refused.status, 1);
  ASSERT_THAT(refused.err, mentions("batch norm", "use --batch-size ", "--split-batchnorm"));
  const int advised = std::stoi(refused.err.substr(refused.err.find("--batch-size ") + 13));
  EXPECT_THAT(
      train("batchnorm", "--memory-limit 40MiB --batch-size " + std::to_string(advised)).out,
      mentions("saved"));
  EXPECT_THAT(train("batchnorm", "--memory-limit 40MiB --split-batchnorm").err,
              mentions("runs in micro-batches of"));
}

TEST_F(MemoryLimits, ThatNothingFitsAreRefusedWithWhatIsNeeded) {
  EXPECT_THAT(train("tanh", "--memory-limit '1.5 mb'").err,
              mentions("even one image at a time needs", "--memory-limit is 1.4 MiB"));
  EXPECT_EQ(train("tanh", "--memory-limit lots").status, 2);
}

}  // namespace
}  // namespace convlet::test
