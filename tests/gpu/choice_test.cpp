// Which jobs get a card, which card, and which of their plans are tuned.
#include "runtime/system/cache.h"
#include "tests/gpu/on_doubles.h"
#include "tests/support/mpi.h"

namespace convlet::test {
namespace {

class Choice : public OnACard {
 protected:
  /// Whether the command loaded the driver, or had a probe do so.
  bool touches_the_card(const std::string& arguments) const {
    std::filesystem::remove("counts.json");
    const Outcome outcome = run(arguments + " --json");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return std::filesystem::exists("counts.json") || outcome.json().at("rung") != "cpu";
  }
};

TEST_F(Choice, ASmallTableOpensNoCard) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "too slow under the sanitizers";
#endif
  jobs_are_long = false;
  std::string table = "a,b,price\n";
  for (int row = 0; row < 120; ++row)
    table += fmt::format("{},{},{}\n", row % 7 * 1.5, row * 0.25, row % 7 + row * 0.37);
  write("houses.csv", table);
  EXPECT_FALSE(touches_the_card("train houses.csv --target price -o table"));
}

TEST_F(Choice, SmallJobsOpenNoCard) {
  jobs_are_long = false;
  card = "driver_fault=1";  // even a probe would show, in the reason
  EXPECT_THAT(expect_cpus_result_on("cpu"), mentions("this job is small"));
  for (const char* command :
       {"predict trained d --mc-samples 50", "evaluate trained d", "heatmap trained d -o h.png"})
    EXPECT_FALSE(touches_the_card(command)) << command;
}

TEST_F(Choice, ALongJobTakesTheCardAndOnlyItsPassesCount) {
  jobs_are_long = false;
  card = "idle=2";
  // Each pass of the first repeats a convolution, and each of the second only a small dense layer.
  for (const auto& [layers, is_long] :
       {std::pair{"conv(64,1) dropout(0.1) conv(256,7,padding=3) avgpool(8)", true},
        {"conv(64,1) conv(256,7,padding=3) avgpool(8) dropout(0.1)", false}}) {
    model = std::string(layers) + " flatten dense";
    ASSERT_EQ(train("--device cpu --epochs 1 --lr 0").status, 0);
    EXPECT_EQ(touches_the_card("predict trained d --mc-samples 300"), is_long) << layers;
  }
}

TEST_F(Choice, AShortJobOnTheCardIsNotTuned) {
  jobs_are_long = false;
  card = "wrong_algorithm=7";  // which is not checked then, and so must not run
  expect_cpus_result_on("cudnn", "--device cuda");
  EXPECT_FALSE(counts().contains("cuEventElapsedTime"));
  EXPECT_GT(count_in("--device cuda --tune", "cuEventElapsedTime"), 0);
  std::filesystem::remove_all(cache_folder());
  model = "conv(2,3) flatten dense";
  EXPECT_GT(count_in("--device cuda --epochs 100", "cuEventElapsedTime"), 0);
}

TEST_F(Choice, ACardThatIsClearlySlowerGivesWayToTheCpu) {
  card = "tick=10000000";
  EXPECT_THAT(expect_cpus_result_on("cpu"), mentions("as fast on the CPU", "--device cuda"));
  EXPECT_EQ(run("predict trained d --json").json().at("rung"), "cpu");
  card = "";  // the verdicts are remembered, so that a run goes on where it began
  std::filesystem::remove("counts.json");
  expect_cpus_result_on("cpu");
  EXPECT_FALSE(std::filesystem::exists("counts.json"));
  EXPECT_FALSE(touches_the_card("predict trained d"));
  expect_cpus_result_on("cudnn", "--device cuda");
}

TEST_F(Choice, AProcessOpensTheCardOnce) {
  ASSERT_EQ(train("--members 2 --folds 2").status, 0);
  for (const char* call : {"cuModuleLoadData", "cublasCreate_v2", "cudnnCreate"})
    EXPECT_EQ(counts().at(call), 1) << call;
}

TEST_F(Choice, MeasuredTimesExpire) {
  card = "own=1";
  EXPECT_THAT(first_conv(""), testing::StartsWith("own"));
  card = "";
  EXPECT_THAT(first_conv(""), testing::StartsWith("own"));
  for (const auto& file : std::filesystem::directory_iterator(cache_folder()))
    last_write_time(file, file.last_write_time() - measurement_life - std::chrono::days(1));
  EXPECT_THAT(first_conv(""), testing::StartsWith("cudnn"));
}

TEST_F(Choice, RanksTakeTheCardsInTurn) {
  if (!built_with_mpi) GTEST_SKIP() << "this build has no MPI";
  card = "cards=2";
  variables = mpirun(3);
  model = "conv(2,3) flatten dense";
  const Outcome outcome = train();
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, matches("cuda:0 [^\n]*rank 0 of 3"));
  EXPECT_THAT(outcome.err, matches("cuda:1 [^\n]*rank 1 of 3"));
  EXPECT_THAT(outcome.err, matches("cuda:0 [^\n]*rank 2 of 3"));
}

}  // namespace
}  // namespace convlet::test
