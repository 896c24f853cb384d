#include <fmt/format.h>

#include "app/datasets/load/inputs.h"
#include "app/formats/name_list.h"
#include "app/samples/dataset_impl.h"
#include "runtime/system/text.h"
#include "tests/support/layouts.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;
using Folders = Layout;

TEST_F(Folders, AreToldApartAsClassesSplitsAndHolders) {
  struct Case {
    std::vector<std::string> files;
    std::string expected;
    std::string warning{};
  };
  const std::vector<Case> cases{
      {{"bus/a.png", "car/a.png", "train/steam/a.png"}, "1=bus 2=car 3=train", "taken for a class"},
      {{"bus/a.png", "train/a.png"}, "1=bus 2=train"},
      {{"train/x/a.png", "eval/x/a.png"}, "1=x | 2=x"},
      {{"train/x/a.png", "val/x/a.png", "eval/x/a.png"}, "1=x | 2=x | 3=x"},
      {{"train/x/a.png", "spare/x/a.png"}, "1=x", "spare is left out"},
      {{"seg_train/seg_train/x/a.png", "seg_test/seg_test/x/a.png", "seg_pred/a.png"},
       "1=x | | 2=x",
       "seg_pred is left out"},
      {{"train/x/a.png", "sheet.png"}, "1=x", "in no split"},
      {{"x/train/a.png", "y/train/a.png", "y/test/a.png"}, "1=x 2=y | | 3=y"},
      {{"x/a.png", "y/a.png", "all/x/a.png", "all/y/a.png"}, "1=x 2=y", "class folders again"},
      {{"train/cat.0.png", "train/dog.0.png", "test1/1.png"}, "1=cat 2=dog | | 3", "no labels"},
      {{"a_b_1.png", "a_b_2.png", "c (1).png", "c (2).png"}, "1=a_b 2=a_b 3=c 4=c", "file names"},
      {{"DSC_1.png", "DSC_2.png", "IMG_1.png", "IMG_2.png"}, "1 2 3 4", "no labels"},
      {{"train/00/a.png", "train/01/a.png", "test/1/a.png"}, "1=00 2=01 | | 3=01"}};
  for (int number = 0; const auto& [files, expected, warning] : cases) {
    const std::string folder = "d" + std::to_string(++number);
    write_dots(folder, files);
    EXPECT_EQ(contents(folder), expected) << files[0];
    EXPECT_TRUE(warning.empty() ? warnings.empty() : contains(warnings, warning)) << warnings;
  }
}

TEST_F(Folders, ATableLabelsTheImagesThatFoldersOnlyHold) {
  write_dots("kaggle", {"train/1.png", "train/2.png", "test/1.png"});
  write("kaggle/trainLabels.csv", "id,breed\n1,x\n2,y\n");
  write("kaggle/sample_submission.csv", "id,breed\n1,x\n");
  EXPECT_EQ(contents("kaggle"), "1=x 2=y | | 3");

  write_dots("parts", {"part_1/a.png", "part_2/b.png", "part_2/c.png", "part_2/d.png"});
  write("parts/HAM_metadata.csv", "lesion_id,image_id,dx,sex\nq,a,x,m\nr,b,x,f\ns,c,y,f\n");
  EXPECT_EQ(contents("parts"), "1=x 2=x 3=y");
  EXPECT_THAT(warnings, mentions("d.png", "in no table"));

  write_dots("roboflow", {"train/a.png", "train/b.png", "valid/a.png"});
  write("roboflow/README.roboflow.txt", "See a.png for one");
  write("roboflow/train/_classes.csv", "filename, x, y\na.png, 1, 0\nb.png, 0, 1\n");
  write("roboflow/valid/_classes.csv", "filename, x, y\na.png, 0, 1\n");
  EXPECT_EQ(contents("roboflow"), "1=x 2=y | 3=y");

  write_dots("one", {"train/a.png", "train/b.png", "val/c.png"});
  write("one/labels.csv", "a.png,x\nb.png,y\nc.png,y\n");
  EXPECT_EQ(contents("one"), "1=x 2=y | 3=y");
}

TEST_F(Folders, WellKnownSetsAreReadAsTheyCome) {
  write_dots("signs", {"Train/0/a.png", "Train/1/a.png", "Test/a.png", "Meta/0.png"});
  const std::string header = "Width,Height,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,ClassId,Path\n";
  write("signs/Test.csv", header + "9,9,1,1,8,8,1,Test/a.png\n");
  write("signs/Meta.csv", "Path,ClassId\nMeta/0.png,0\n");
  EXPECT_EQ(contents("signs"), "1=0 2=1 | | 3=1");

  write_dots("tiny", {"train/n1/images/a.png", "train/n2/images/a.png", "val/images/v.png",
                      "test/images/t.png"});
  write("tiny/val/val_annotations.txt", "v.png\tn2\t0\t0\t9\t9\n");
  write("tiny/wnids.txt", "n1\nn2\n");
  EXPECT_EQ(contents("tiny"), "1=n1 2=n2 | 3=n2 | 4");

  write("birds/attributes.txt", "1 has_bill");
  write_dots("birds/CUB", {"images/x/a.png", "images/x/b.png", "images/y/a.png"});
  write("birds/CUB/images.txt", "1 x/a.png\r\n2 x/b.png\r\n3 y/a.png");
  write("birds/CUB/train_test_split.txt", "1 1\n2 0\n3 1\n");
  EXPECT_EQ(contents("birds"), "1=x 3=y | | 2=x");

  write_dots("food", {"images/x/1.png", "images/y/2.png", "images/x/3.png", "images/y/4.png"});
  write("food/meta/train.txt", "x/1\ny/2\n");
  write("food/meta/test.txt", "x/3\ny/4\n");
  write("food/meta/labels.txt", "X\nY\n");
  EXPECT_EQ(contents("food"), "1=x 2=y | | 3=x 4=y");
}

TEST_F(Folders, ATableThatDisagreesWithThemIsNamed) {
  write_dots("d", {"cat/a.png", "cat/b.png", "dog/c.png"});
  write("d/train.csv", "epoch,loss,accuracy,rate,seconds\n1,2,0.5,0.1,3\n");
  write("d/metadata.csv", "file,owner\na.png,ann\nb.png,bo\nc.png,bo\n");
  EXPECT_EQ(contents("d"), "1=cat 2=cat 3=dog");
  EXPECT_THAT(warnings, mentions("class folders", "metadata.csv", "label_column"));
  std::filesystem::remove("d/train.csv");
  EXPECT_EQ(contents("d", {.label_column = "owner"}), "1=ann 2=bo 3=bo");
  write("d/test.txt", "cat/b.png cat\n");
  std::filesystem::remove("d/metadata.csv");
  EXPECT_EQ(contents("d"), "1=cat 3=dog | | 2=cat");
}

TEST_F(Folders, TheFilesThatWereReadAreKnown) {
  write_dots("d", {"a.png", "b.png"});
  write("d/labels.csv", "b.png,x\na.png,y\n");
  const Dataset data = Dataset::open("d");
  EXPECT_THAT(data.files(),
              ElementsAre(native("d/labels.csv"), native("d/b.png"), native("d/a.png")));
  EXPECT_THAT(data.impl()[Split::train].names, ElementsAre(native("d/b.png"), native("d/a.png")));
  EXPECT_THAT(read_inputs({.paths = {"d/labels.csv"}}, {.shape = data.shape()}, {}).files,
              testing::Contains("d/labels.csv"));
  EXPECT_EQ(contents("d", {.should_stop = [] { return true; }}), "interrupted");
}

TEST_F(Folders, InputsComeInBlocksThatFitTheMemory) {
  write_dots("d", {"a.png", "b.png", "c.png"});
  write("d/labels.csv", "file,p,q\na.png,x,y\n");  // which must not hide the other two
  write("bad.png", "");
  write("x-images-idx3-ubyte", idx({3, 1, 1}, "\4\5\6"));
  std::vector<int> sizes;
  std::vector<int> pixels;
  std::string last;
  for_each_input_block({.paths = {"d", "bad.png", "bad.png", "x-images-idx3-ubyte"}},
                       {.shape = ImageShape{1, 1, 1}, .skip_bad_files = true, .max_memory = 8}, {},
                       [&](const NamedImages& block) {
                         sizes.push_back(block.images.count());
                         for (int i = 0; i < sizes.back(); ++i)
                           pixels.push_back(block.images[i][0]);
                         last = block.names.back();
                       });
  EXPECT_THAT(sizes, ElementsAre(2, 1, 2, 1));
  EXPECT_THAT(pixels, ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(last, "x-images-idx3-ubyte[2]");
}

TEST(NameList, GivesBackWhatWasAdded) {
  const std::vector<std::string> names{"",
                                       "ab",
                                       "a",
                                       "a",
                                       std::string(255, 'a'),
                                       std::string(600, 'a'),
                                       std::string(510, 'a') + "b"};
  NameList list;
  for (const std::string& name : names) list.push_back(name);
  EXPECT_TRUE(std::ranges::equal(list, names));
}

}  // namespace
}  // namespace convlet::test
