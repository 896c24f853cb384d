#include <stb_image_write.h>

#include <algorithm>

#include "convlet/convlet.h"
#include "data/inputs.h"
#include "data/selection.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;
using Data = InFolder;

const std::string images_name = "train-images-idx3-ubyte";
const std::string labels_name = "train-labels-idx1-ubyte";
const std::string three_images = idx({3, 1, 2}, "abcdef");
const std::string three_labels = idx({3}, "\x0A\x02\x01");

TEST_F(Data, DigitsHasFourHundredAndOneHundredOfEach) {
  const Dataset digits = Dataset::open("digits");
  EXPECT_EQ(digits.shape(), (ImageShape{1, 28, 28}));
  ASSERT_EQ(digits.classes().size(), 10);
  for (int digit = 0; digit < 10; ++digit) {
    EXPECT_EQ(std::ranges::count(digits.labels(Split::train), digit), 400);
    EXPECT_EQ(std::ranges::count(digits.labels(Split::test), digit), 100);
  }
}

TEST_F(Data, IdxIsFoundUnderTheNamesThatDownloadsHave) {
  write("plain/" + images_name, three_images);
  write("plain/" + labels_name, three_labels);
  write("plain/._" + images_name, "left by macOS");
  write("gzipped/" + images_name + ".gz", gzipped(three_images));
  write("gzipped/" + labels_name + ".gz", three_labels);
  write("dotted/TRAIN-IMAGES.IDX3-UBYTE", three_images);
  write("dotted/train-labels.idx1-ubyte",
        idx({3}, std::string("\0\0\0\x0A\0\0\0\x02\0\0\0\x01", 12), 0x0C));
  write("kaggle/" + images_name + "/" + images_name, three_images);
  write("kaggle/" + labels_name + "/" + labels_name, three_labels);
  write("torchvision/raw/" + images_name, three_images);
  write("torchvision/raw/" + images_name + ".gz", gzipped(three_images));
  write("torchvision/raw/" + labels_name, three_labels);
  for (const char* source :
       {"plain", "gzipped/", "dotted", "kaggle", "torchvision", "plain/train-images-idx3-ubyte"}) {
    const Dataset data = Dataset::open(source);
    EXPECT_THAT(data.classes(), ElementsAre("1", "2", "10")) << source;
    EXPECT_THAT(data.labels(Split::train), ElementsAre(2, 1, 0)) << source;
    EXPECT_THAT(data.images(Split::train, 1, 1).values(), ElementsAre('c' / 255.F, 'd' / 255.F))
        << source;
  }
}

TEST_F(Data, ColourMayComeBeforeOrAfterThePixels) {
  write("last/" + images_name, idx({1, 1, 2, 3}, "rgbRGB"));
  write("first/" + images_name, idx({1, 3, 1, 2}, "rRgGbB"));
  for (const char* source : {"last", "first"})
    EXPECT_THAT(read_inputs({source}, {3, 1, 2}, {}).images.pixels,
                ElementsAre('r', 'g', 'b', 'R', 'G', 'B'));
}

TEST_F(Data, ABrokenIdxFileIsNamedWithItsFault) {
  std::string flipped = gzipped(three_images);
  flipped[flipped.size() - 8] ^= 1;
  const std::vector<std::pair<std::string, std::string>> faults{
      {three_images.substr(0, 18), "cut short"},
      {three_images.substr(0, 7), "cut short"},
      {gzipped(three_images).substr(0, 25), "cut short"},
      {flipped, "checksum"},
      {three_images + "gh", "more data"},
      {"", "empty"},
      {"<!DOCTYPE html><html>", "web page"},
      {"version https://git-lfs.github.com/spec/v1\n", "LFS"},
      {"label,pixel0\n", "not an IDX file"},
      {three_labels, "swapped"},
      {idx({4'000'000'000, 28, 28}, "a"), "4000000000"},
      {idx({1, 4'000'000'000, 4'000'000'000}, "a"), "limit"},
      {idx({0, 28, 28}, ""), "no data"},
      {idx({3, 1, 2}, "abcdef", 0x0D), "unsigned bytes"},
      {idx({2, 1, 3}, "abcdef"), "has 3 labels"},
  };
  write("d/" + labels_name, three_labels);
  for (const auto& [content, cause] : faults) {
    write("d/" + images_name, content);
    EXPECT_THAT(error_of([] { Dataset::open("d"); }), mentions(images_name, cause));
  }
}

TEST_F(Data, AFolderThatIsNotOneDataSetIsRefused) {
  EXPECT_THAT(error_of([] { Dataset::open("absent"); }), mentions("absent", "No such file"));
  write("d/notes.txt", "");
  EXPECT_THAT(error_of([] { Dataset::open("d"); }), mentions("IDX files"));
  write("d/" + images_name, three_images);
  EXPECT_THAT(error_of([] { Dataset::open("d"); }), mentions("no labels"));
  write_stripes("two", "emnist-digits-train", 3);
  write_stripes("two", "emnist-letters-train", 3);
  EXPECT_THAT(error_of([] { Dataset::open("two"); }), mentions("more than one data set"));
}

TEST_F(Data, SplitsAreMatchedByClass) {
  write_stripes("d", "train", 3);
  write_stripes("d", "t10k", 2, {2, 1});
  EXPECT_THAT(Dataset::open("d").labels(Split::test), ElementsAre(2, 1));
  EXPECT_THAT(Dataset::open("d", {{"2", "0", "1"}}).labels(Split::test), ElementsAre(0, 2));
  EXPECT_THAT(Dataset::open("d", {{"cat", "dog", "ant"}}).labels(Split::test), ElementsAre(2, 1));
  EXPECT_THAT(error_of([] { Dataset::open("d", {{"cat", "dog"}}); }), mentions("class '2'"));
  EXPECT_THAT(error_of([] { Dataset::open("d", {{"a", "b", "a"}}); }), mentions("twice"));
  write_stripes("d", "t10k", 2, {1, 7});
  EXPECT_THAT(error_of([] { Dataset::open("d"); }), mentions("test split has the label 7"));
}

TEST_F(Data, TheHoldOutIsStratifiedAndSeeded) {
  LabelledImages split{{}, std::vector<std::int32_t>(90, 0)};
  split.labels.resize(120, 1);
  split.labels.push_back(2);
  const TrainingSplit parts = hold_out(split, 0.1, 1);
  std::vector<int> held(3);
  for (int i = 0; i < parts.validation.size(); ++i) ++held[parts.validation.label(i)];
  EXPECT_THAT(held, ElementsAre(9, 3, 0));
  EXPECT_THAT(parts.training.indices,
              testing::Each(testing::Not(testing::AnyOfArray(parts.validation.indices))));
  EXPECT_EQ(parts.training.size(), 109);
  EXPECT_NE(hold_out(split, 0.1, 2).validation.indices, parts.validation.indices);
  EXPECT_EQ(hold_out(split, 0.99, 1).training.size(), 3);
}

TEST_F(Data, ImagesAreConvertedToTheModelsChannels) {
  const std::array<std::uint8_t, 12> rgba{255, 0, 0, 255, 9, 9, 9, 255, 0, 0, 0, 0};
  stbi_write_png("a.jpg", 3, 1, 4, rgba.data(), 0);
  EXPECT_THAT(read_inputs({"a.jpg"}, {1, 1, 3}, {}).images.pixels, ElementsAre(76, 9, 255));
  EXPECT_THAT(read_inputs({"a.jpg"}, {3, 1, 3}, {}).images.pixels,
              ElementsAre(255, 0, 0, 9, 9, 9, 255, 255, 255));
}

TEST_F(Data, AFolderGivesItsImagesInOrderWithoutClutter) {
  write("f/sub/notes.txt", "");
  write("f/.hidden/c.png", "");
  const std::uint8_t pixel = 7;
  stbi_write_bmp("f/sub/a.bmp", 1, 1, 1, &pixel);
  stbi_write_png("f/b.PNG", 1, 1, 1, &pixel, 0);
  EXPECT_THAT(read_inputs({"f"}, {1, 1, 1}, {}).names, ElementsAre("f/b.PNG", "f/sub/a.bmp"));
}

TEST_F(Data, ABrokenOrUnfittingImageIsNamedWithItsFault) {
  std::vector<std::uint8_t> pixels(std::size_t{40} * 30);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = i * i % 251;
  stbi_write_png("a.png", 40, 30, 1, pixels.data(), 0);
  stbi_write_bmp("a.bmp", 40, 30, 1, pixels.data());
  stbi_write_jpg("a.jpg", 40, 30, 1, pixels.data(), 95);

  for (const char* name : {"a.png", "a.bmp", "a.jpg"}) {
    const auto load = [&] { read_inputs({name}, {1, 30, 40}, {}); };
    EXPECT_EQ(error_of(load), "no error");
    EXPECT_THAT(error_of([&] {
                  read_inputs({name}, {1, 28, 28}, {});
                }),
                mentions(name, "40 wide and 30 high", "28 wide"));
    write(name, read(name).substr(0, read(name).size() * 3 / 4));
    EXPECT_THAT(error_of(load), mentions(name, "cut short"));
    write(name, "words");
    EXPECT_THAT(error_of(load), mentions(name, "is not a PNG"));
  }
}

}  // namespace
}  // namespace convlet::test
