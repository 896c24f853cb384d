// Kernels that fail, compute wrong results, or crash the card.
#include <set>

#include "runtime/system/cache.h"
#include "tests/gpu/on_doubles.h"

namespace convlet::test {
namespace {

using Failures = OnACard;

TEST_F(Failures, AnAlgorithmWithWrongResultsIsDropped) {
  // The fastest of cuDNN's forward algorithms, and the fastest of those for both gradients.
  for (const int wrong : {7, 5}) {
    std::filesystem::remove_all(cache_folder());
    card = fmt::format("wrong_algorithm={}", wrong);
    for (int run = 0; run < 2; ++run)  // the second goes by what was remembered
      EXPECT_THAT(expect_cpus_result_on("cudnn"),
                  mentions("by cudnn unfused winograd was given up: it computes wrong numbers"));
  }
}

TEST_F(Failures, AfterACrashTheCpuTrainsAndTheNextRunAvoidsTheKernel) {
  card = "crash_algorithm=7";
  const std::string said = expect_cpus_result_on("cpu");
  EXPECT_THAT(said, mentions("conv by cudnn unfused winograd crashed it", "ILLEGAL_ADDRESS"));
  EXPECT_THAT(said, testing::Not(mentions("cuInit")));
  EXPECT_THAT(expect_cpus_result_on("cudnn"),
              mentions("conv by cudnn unfused winograd is avoided"));
  EXPECT_THAT(complaint("kernel"), mentions("cudnn unfused winograd", "delete"));
}

TEST_F(Failures, ACrashInMidRunResumesOnTheCpuAndIsTracedToItsKernel) {
  model = "conv(4,3) tanh flatten dropout(0.3) dense";
  expect_cpus_result_on("cudnn");             // which tunes
  card = "crash_algorithm=7,crash_after=19";  // in the second epoch
  EXPECT_THAT(expect_cpus_result_on("cpu"),
              mentions("goes on from its checkpoint on the CPU", "ILLEGAL_ADDRESS"));
  // A CUDA graph hides which of its kernels it was.
  EXPECT_THAT(expect_cpus_result_on("cpu"),
              mentions("waits for each kernel", "conv by cudnn unfused winograd crashed it"));
  EXPECT_THAT(expect_cpus_result_on("cudnn"), testing::Not(mentions("waits for each kernel")));
}

TEST_F(Failures, ACrashAfterTheLastEpochKeepsTheWeights) {
  model = "conv(4,3) tanh flatten dropout(0.3) dense";
  expect_cpus_result_on("cudnn");
  const Model on_card = Model::load("trained");
  card = "crash_algorithm=7,crash_after=22";
  EXPECT_THAT(expect_cpus_result_on("cpu"), mentions("training finishes on the CPU"));
  EXPECT_EQ(state_of(Model::load("trained")).values.parameters,
            state_of(on_card).values.parameters);
}

TEST_F(Failures, ACrashStopsARunThatAskedForTheCard) {
  card = "crash_algorithm=7";
  const Outcome outcome = train("--device cuda");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, mentions("cudnn unfused winograd crashed it", "--device cpu"));
}

TEST_F(Failures, PredictingGoesOnOnTheCpuAfterACrash) {
  model = "dropout(0.2) conv(4,3) tanh flatten dense";
  ASSERT_EQ(train("--device cpu").status, 0);
  const auto predict = [&](const std::string& flags) {
    return run("predict trained d --mc-samples 20 --json " + flags).json();
  };
  const nlohmann::json expected = predict("--device cpu").at("predictions");
  EXPECT_EQ(predict("").at("rung"), "cudnn");  // which tunes
  card = "crash_algorithm=7,crash_after=10";
  const nlohmann::json result = predict("");
  EXPECT_THAT(result.at("device_reason").get<std::string>(), mentions("ILLEGAL_ADDRESS"));
  EXPECT_EQ(result.at("predictions"), expected);
}

TEST_F(Failures, AnAlgorithmThatFailsGivesWayToTheNext) {
  card = "bad_algorithm=7";
  EXPECT_EQ(first_conv(""), "cudnn implicit precomputed gemm");
  card = "";
  expect_cpus_result_on("cudnn");  // so that it is remembered as the fastest
  card = "bad_algorithm=7";
  EXPECT_THAT(expect_cpus_result_on("cudnn"), mentions("cudnn unfused winograd was given up"));
}

class InjectedFailures : public OnACard, public testing::WithParamInterface<int> {};

TEST_P(InjectedFailures, EndInTheRightWeights) {
  model = "conv(2,3) relu conv(2,3) flatten dropout(0.3) dense";
  std::filesystem::remove_all("d");
  write_stripes("d", "train", 16);
  const std::string flags = "--quiet --validation-split 0 --epochs 1 --batch-size 8 ";
  ASSERT_EQ(train(flags + "--device cpu -o on_cpu").status, 0);
  ASSERT_EQ(train(flags).status, 0);  // which tunes
  ASSERT_EQ(train(flags).status, 0);

  const nlohmann::json clean = counts();
  std::set<long> calls;
  for (const auto& [what, number] : clean.items())
    if (what.starts_with("first ") || what.starts_with("last ")) calls.insert(number.get<long>());
  // tools/release-check fails every call, not only the first and the last of each function.
  if (std::getenv("CONVLET_FAIL_EVERY_CALL") != nullptr)
    for (long call = 1; call <= clean.at("calls"); ++call) calls.insert(call);

  // A crash is remembered, which would change the calls of the next run.
  copy_files(cache_folder(), "tuned");
  for (const long call : calls) {
    card = fmt::format("fail={},sticky={}", call, GetParam());
    SCOPED_TRACE(card);
    std::filesystem::remove("trained");
    const Outcome outcome = train(flags);
    EXPECT_EQ(counts().at("leaks"), 0);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    expect_same_weights("trained", "on_cpu");
    std::filesystem::remove_all(cache_folder());
    copy_files("tuned", cache_folder());
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, InjectedFailures, testing::Values(0, 1),
                         [](const auto& test) { return test.param == 0 ? "once" : "for_good"; });

}  // namespace
}  // namespace convlet::test
