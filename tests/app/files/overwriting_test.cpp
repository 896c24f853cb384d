// An output replaces only what Convlet wrote as the same kind of output, and no model is lost.
#include <set>

#include "convlet/convlet.h"
#include "tests/support/program.h"
#include "tests/support/simulated.h"

namespace convlet::test {
namespace {

class Overwriting : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_noise_images("d", 0, 20);
    ASSERT_EQ(convlet_run(training + "-o m").status, 0);
  }

  const std::string training = "train d --model 'conv(2,3) flatten dropout(0.2) dense' --epochs 1 ";
};

TEST_F(Overwriting, EachOutputReplacesOnlyAnEmptyFileOrItsOwnKind) {
  for (const std::string& command : std::vector<std::string>{
           training + "-o", training + "-o other --log", "calibrate m d -o", "export m -o",
           "predict m d -o", "predict m d --report", "predict m d --save-features",
           "predict m d --mc-samples 2 --save-samples", "evaluate m d --report",
           "heatmap m d/odd/1.png -o", "heatmap m d/odd/1.png --save-maps", "show m -o",
           "audit d --model 'flatten dense' --folds 2 -o", "data d --export", "data d --preview",
           "explain m --svg"}) {
    SCOPED_TRACE(command);
    write("out", "a user's file");
    const Outcome refused = convlet_run(command + " out");
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, mentions("out would be overwritten", "--overwrite"));
    EXPECT_EQ(read("out"), "a user's file");
    EXPECT_EQ(convlet_run(command + " out --overwrite").status, 0);
    EXPECT_NE(read("out"), "a user's file");
    EXPECT_EQ(convlet_run(command + " out").status, 0);
  }
  write("empty", "");
  EXPECT_EQ(convlet_run("predict m d -o empty").status, 0);
}

TEST_F(Overwriting, AnOutputOfAnotherKindOrOneThatWasEditedIsKept) {
  ASSERT_EQ(convlet_run("predict m d -o rows.csv").status, 0);
  EXPECT_EQ(convlet_run(training + "-o other --log rows.csv").status, 1);
  EXPECT_EQ(convlet_run(training + "-o rows.csv").status, 1);
  write("rows.csv", read("rows.csv") + "checked by hand\n");
  EXPECT_EQ(convlet_run("predict m d -o rows.csv").status, 1);
  write("best", read("m"));
  EXPECT_EQ(convlet_run("export m -o best").status, 1);
  EXPECT_TRUE(read("best") == read("m"));
}

TEST_F(Overwriting, ASecondRunWithNoOutputKeepsTheEarlierModel) {
  convlet_run(training);
  const std::string first = read("model.safetensors");
  convlet_run(training);
  EXPECT_FALSE(std::filesystem::exists("model.1.safetensors"));  // it is the same model
  EXPECT_THAT(convlet_run(training + "--lr 0.1").err, mentions("kept as model.1.safetensors"));
  const std::string second = read("model.safetensors");
  convlet_run(training + "--seed 1");
  EXPECT_TRUE(read("model.1.safetensors") == first);
  EXPECT_TRUE(read("model.2.safetensors") == second);
}

TEST_F(Overwriting, MoreTrainingKeepsAnEnsemblesMembersAndTheEarlierFile) {
  convlet_run(training + "--members 3 -o e");
  const std::string before = read("e");
  EXPECT_EQ(convlet_run("train d --weights e --epochs 1 --keep-last -o e").status, 0);
  EXPECT_EQ(Model::load("e").members(), 3);
  EXPECT_TRUE(read("e.1") == before);
}

TEST_F(Overwriting, CalibratingLosesNoCheckpointAndNoOtherModel) {
  const std::string checkpoint = read("m.checkpoint");
  EXPECT_THAT(convlet_run("calibrate m.checkpoint d").err, mentions("is a checkpoint"));
  EXPECT_TRUE(read("m.checkpoint") == checkpoint);
  convlet_run(training + "--seed 1 -o other");
  const std::string other = read("other");
  EXPECT_EQ(convlet_run("calibrate m d -o other").status, 0);
  EXPECT_TRUE(read("other.1") == other);
}

TEST_F(Overwriting, SortingGivesEachClassAFolderAndEachFileAName) {
  ClassFolders folders("sorted", {"a/b", "a_b"});
  for (int i = 0; i < 3; ++i) write(fmt::format("case{}/scan.png", i), std::to_string(i));
  for (const int i : {0, 1, 0}) folders.copy(fmt::format("case{}/scan.png", i), {0});
  folders.copy("case2/scan.png", {1});
  std::vector<std::string> contents;
  std::set<std::filesystem::path> subfolders;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("sorted"))
    if (entry.is_regular_file())
      contents.push_back(read(entry)), subfolders.insert(entry.path().parent_path());
  EXPECT_THAT(contents, testing::UnorderedElementsAre("0", "1", "2"));
  EXPECT_EQ(subfolders.size(), 2);
}

}  // namespace
}  // namespace convlet::test
