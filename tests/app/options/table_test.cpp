#include "app/options/table.h"

#include "app/training/settings.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

using OptionTable = InFolder;

TEST_F(OptionTable, TheReferencePageIsUpToDate) {
  EXPECT_EQ(read(CONVLET_FIXTURES "/../../docs/reference/options.md"), convlet_run("--options").out)
      << "run `convlet --options > docs/reference/options.md`";
}

TEST_F(OptionTable, SetsFieldsAndChecksTheirRanges) {
  TrainOptions options;
  const auto set = [&](const char* name, const std::string& text) {
    return failure_of([&] { options_of(options).only({name}).at(0).set(text); });
  };
  EXPECT_EQ(set("lr", "1e-3"), std::nullopt);
  EXPECT_EQ(options.learning_rate, 0.001);
  EXPECT_EQ(set("schedule", "cosine"), std::nullopt);
  EXPECT_EQ(options.schedule, Schedule::cosine);
  for (const char* wrong : {"-1", "nan", "inf", "0,1", ""})
    EXPECT_THAT(set("lr", wrong), fails_with(ErrorKind::option, wrong));
  for (const char* wrong : {"0", "101", "2.5", "99999999999"})
    EXPECT_THAT(set("members", wrong), fails_with(ErrorKind::option, wrong));
}

TEST_F(OptionTable, HelpGroupsTheFlagsOfTraining) {
  const std::string help = convlet_run("train --help").out;
  EXPECT_THAT(help, mentions("Model:", "Training:", "Data:", "Device and memory:", "Output:"));
  SetupOptions options;
  for (const Option& one : options_of(options)) EXPECT_THAT(help, mentions(one.flag()));
}

TEST_F(OptionTable, ReadsThePlanOfACheckpointThatNamesFlags) {
  const TrainPlan plan = plan_in(migrated({{"--epochs", "7"},
                                           {"--lr", "0.02"},
                                           {"--no-shuffle", "on"},
                                           {"--keep-last", "on"},
                                           {"--class-weights", "balanced"},
                                           {"--augment", "shift=1"},
                                           {"--freeze", "conv1,conv2"},
                                           {"the model", "flatten dense"}}));
  EXPECT_EQ(plan.epochs, 7);
  EXPECT_EQ(plan.learning_rate, 0.02);
  EXPECT_FALSE(plan.shuffle);
  EXPECT_TRUE(plan.keep_last);
  EXPECT_EQ(plan.class_weights, ClassWeights::balanced);
  EXPECT_EQ(plan.augmentation.shift, 1);
  EXPECT_EQ(plan.validation_split, 0) << "it was left out if the data had its own split";
  EXPECT_THAT(plan.freeze, testing::ElementsAre("conv1", "conv2"));
}

}  // namespace
}  // namespace convlet::test
