// The program under a real mpirun.
#include <fmt/core.h>

#include "app/api/access.h"
#include "tests/support/files.h"
#include "tests/support/mpi.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

class Mpi : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    if (!built_with_mpi) GTEST_SKIP() << "this build has no MPI";
    write_stripes("d", "train", 101);
    write_stripes("d", "t10k", 11);
  }

  const std::string training =
      "train d --model 'conv(5,3) tanh flatten dropout(0.3) dense' --batch-size 8 --optimizer sgd "
      "--threads 1 ";
};

TEST_F(Mpi, RanksGiveTheResultsOfOneProcessOnce) {
  ASSERT_EQ(convlet_run(training + "--epochs 2 -o alone").status, 0);
  for (const int ranks : {2, 4}) {
    const Outcome outcome = convlet_run(training + "--epochs 2 -o m --json", mpirun(ranks));
    EXPECT_THAT(outcome.json().at("device_detail"), mentions(fmt::format("rank 0 of {}", ranks)));
    EXPECT_THAT(outcome.err, mentions("rank 1 of"));
    EXPECT_THAT(state_of(Model::load("m")).values.parameters,
                testing::Pointwise(testing::FloatNear(1e-5F),
                                   state_of(Model::load("alone")).values.parameters));
  }
  for (const auto& [command, part] : {std::pair{"predict m d --mc-samples 9", "\nd[10],"},
                                      {"evaluate m d --mc-samples 9 --report r.html", "accuracy"},
                                      {"data d", "3 classes"}}) {
    const std::string alone = convlet_run(command).out;
    EXPECT_THAT(alone, mentions(part));
    EXPECT_EQ(convlet_run(command, mpirun(3)).out, alone);
  }
}

TEST_F(Mpi, RanksTrainOnMasksAsOneProcessDoes) {
  write_masked_images("scans", 20);
  const std::string train =
      "train scans --model 'conv(4,3,padding=1) tanh dropout2d(0.2) conv(classes,1)' "
      "--optimizer sgd --epochs 2 --augment flip --threads 1 -o ";
  ASSERT_EQ(convlet_run(train + "alone").status, 0);
  ASSERT_EQ(convlet_run(train + "m", mpirun(2)).status, 0);
  EXPECT_THAT(state_of(Model::load("m")).values.parameters,
              testing::Pointwise(testing::FloatNear(1e-5F),
                                 state_of(Model::load("alone")).values.parameters));
  const std::string predict = "predict m scans --mc-samples 2 --save-masks out";
  const std::string shared = convlet_run(predict, mpirun(2)).out;
  EXPECT_TRUE(std::filesystem::exists("out/19.uncertainty.png"));
  EXPECT_EQ(shared, convlet_run(predict).out);
}

TEST_F(Mpi, OnlyRank0Writes) {
  for (const char* rank : {"0", "1"}) std::filesystem::create_directory(rank);
  write("apart", "cd ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} && exec \"$@\"");
  for (const char* command : {"train ../d --model mlp --epochs 1 -o m --log log.csv",
                              "predict ../0/m ../d -o p.csv --save-samples s.npy",
                              "evaluate ../0/m ../d --report r.html"}) {
    const Outcome outcome = convlet_run(command, mpirun(2) + " sh apart");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("0"), {}), 6);
  EXPECT_TRUE(std::filesystem::is_empty("1"));
}

TEST_F(Mpi, ResumesAfterARankIsKilled) {
  const std::string long_run = training + "--epochs 150 -q ";
  ASSERT_EQ(convlet_run(long_run + "-o unbroken", mpirun(2)).status, 0);
  write("noted", "echo $$ >pid${OMPI_COMM_WORLD_RANK:-$PMI_RANK} && exec \"$@\"");
  EXPECT_NE(convlet_run(long_run + "-o m & until [ -e m.checkpoint ] || ! kill -0 $!; do :; done; "
                                   "kill -KILL $(cat pid1); wait $!",
                        mpirun(2) + " sh noted")
                .status,
            0);
  EXPECT_FALSE(std::filesystem::exists("m"));
  const Outcome resumed = convlet_run(long_run + "-o m --resume", mpirun(2));
  ASSERT_EQ(resumed.status, 0);
  EXPECT_EQ(resumed.err, "");
  EXPECT_TRUE(read("m") == read("unbroken"));
}

TEST_F(Mpi, AnErrorIsReportedOnceAndEndsEveryRank) {
  const Outcome outcome = convlet_run("train absent --json", mpirun(3));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.json().at("error"), mentions("absent"));
}

TEST_F(Mpi, AnotherMpisLauncherIsRefused) {
  EXPECT_THAT(convlet_run("train d", "PMI_SIZE=2 " + mpirun(1)).err,
              mentions("use that MPI's mpirun"));
  EXPECT_THAT(convlet_run("--version").out, mentions("with MPI"));
}

using NoMpi = InFolder;

TEST_F(NoMpi, RefusesToRunAsOneOfSeveralRanks) {
  if (built_with_mpi) GTEST_SKIP() << "this build has MPI";
  EXPECT_THAT(convlet_run("train digits", "OMPI_COMM_WORLD_SIZE=2").err,
              mentions("this build has no MPI"));
  EXPECT_THAT(convlet_run("--version").out, testing::Not(mentions("MPI")));
}

}  // namespace
}  // namespace convlet::test
