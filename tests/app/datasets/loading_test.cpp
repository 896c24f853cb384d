#include <stb_image_write.h>

#include <algorithm>

#include "app/datasets/load/inputs.h"
#include "app/datasets/split.h"
#include "app/samples/augment.h"
#include "app/samples/picture.h"
#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;
using Data = InFolder;

const std::string images_name = "train-images-idx3-ubyte";
const std::string labels_name = "train-labels-idx1-ubyte";
const std::string three_images = idx({3, 1, 2}, "abcdef");
const std::string three_labels = idx({3}, "\x0A\x02\x01");

NamedImages read_as(const std::string& input, ImageShape shape) {
  return read_inputs({.paths = {input}}, {.shape = shape}, {});
}

void write_pixel(const std::filesystem::path& path, std::uint8_t value) {
  write(path, encode_png({{1, 1, 1}, {value}}));
}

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
    EXPECT_THAT(read_as(source, {3, 1, 2}).images[0], ElementsAre('r', 'g', 'b', 'R', 'G', 'B'));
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
      {idx({3, 1, 2}, "abcdef", 0x07), "not an IDX file"},
      {idx({2, 1, 3}, "abcdef"), "has 3 labels"},
  };
  write("d/" + labels_name, three_labels);
  for (const auto& [content, cause] : faults) {
    write("d/" + images_name, content);
    EXPECT_THAT(failure_of([] { Dataset::open("d"); }),
                fails_with(ErrorKind::input, images_name, cause));
  }
}

TEST_F(Data, AFolderThatIsNotOneDataSetIsRefused) {
  EXPECT_THAT(failure_of([] { Dataset::open("absent"); }),
              fails_with(ErrorKind::input, "absent", "No such file"));
  write("d/notes.txt", "");
  EXPECT_THAT(failure_of([] { Dataset::open("d"); }), fails_with(ErrorKind::input, "IDX files"));
  write("d/" + images_name, three_images);
  EXPECT_THAT(failure_of([] { Dataset::open("d"); }), fails_with(ErrorKind::input, "no labels"));
  write_stripes("two", "emnist-digits-train", 3);
  write_stripes("two", "emnist-letters-train", 3);
  EXPECT_THAT(failure_of([] { Dataset::open("two"); }),
              fails_with(ErrorKind::input, "more than one data set"));
}

TEST_F(Data, SplitsAreMatchedByClass) {
  write_stripes("d", "train", 3);
  write_stripes("d", "t10k", 2, {2, 1});
  EXPECT_THAT(Dataset::open("d").labels(Split::test), ElementsAre(2, 1));
  EXPECT_THAT(Dataset::open("d", {{"2", "0", "1"}}).labels(Split::test), ElementsAre(0, 2));
  EXPECT_THAT(Dataset::open("d", {{"cat", "dog", "ant"}}).labels(Split::test), ElementsAre(2, 1));
  EXPECT_THAT(failure_of([] {
                Dataset::open("d", {{"cat", "dog"}});
              }),
              fails_with(ErrorKind::input, "class '2'"));
  EXPECT_THAT(failure_of([] {
                Dataset::open("d", {{"a", "b", "a"}});
              }),
              fails_with(ErrorKind::input, "twice"));
  write_stripes("d", "t10k", 2, {1, 7});
  EXPECT_THAT(failure_of([] { Dataset::open("d"); }),
              fails_with(ErrorKind::input, "test split", "class '7'"));
}

TEST_F(Data, TheHoldOutIsStratifiedAndSeeded) {
  LabelledImages split{Images({1, 1, 1}), std::vector<std::int32_t>(90, 0)};
  split.images.append(Pixels(121));
  split.labels.resize(120, 1);
  split.labels.push_back(2);
  const TrainingSplit parts = hold_out(Selection::all(split), 0.1, 1);
  std::vector<int> held(3);
  for (int i = 0; i < parts.validation.size(); ++i) ++held[parts.validation.label(i)];
  EXPECT_THAT(held, ElementsAre(9, 3, 0));
  EXPECT_THAT(parts.training.indices,
              testing::Each(testing::Not(testing::AnyOfArray(parts.validation.indices))));
  EXPECT_EQ(parts.training.size(), 109);
  EXPECT_NE(hold_out(Selection::all(split), 0.1, 2).validation.indices, parts.validation.indices);
  EXPECT_EQ(hold_out(Selection::all(split), 0.99, 1).training.size(), 3);
}

TEST_F(Data, ImagesAreConvertedToTheModelsChannels) {
  const std::array<std::uint8_t, 12> rgba{255, 0, 0, 255, 9, 9, 9, 255, 0, 0, 0, 0};
  stbi_write_png("a.jpg", 3, 1, 4, rgba.data(), 0);
  EXPECT_THAT(read_as("a.jpg", {1, 1, 3}).images[0], ElementsAre(76, 9, 255));
  EXPECT_THAT(read_as("a.jpg", {3, 1, 3}).images[0],
              ElementsAre(255, 0, 0, 9, 9, 9, 255, 255, 255));
}

TEST_F(Data, AFolderGivesItsImagesInOrderWithoutClutter) {
  write("f/sub/notes.txt", "");
  write("f/.hidden/c.png", "");
  const std::uint8_t pixel = 7;
  stbi_write_bmp("f/sub/a.bmp", 1, 1, 1, &pixel);
  stbi_write_png("f/b.PNG", 1, 1, 1, &pixel, 0);
  EXPECT_THAT(read_as("f", {1, 1, 1}).names, ElementsAre(native("f/b.PNG"), native("f/sub/a.bmp")));
}

TEST_F(Data, ABrokenImageIsNamedWithItsFault) {
  std::vector<std::uint8_t> pixels(std::size_t{40} * 30);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = i * i % 251;
  stbi_write_png("a.png", 40, 30, 1, pixels.data(), 0);
  stbi_write_bmp("a.bmp", 40, 30, 1, pixels.data());
  stbi_write_jpg("a.jpg", 40, 30, 1, pixels.data(), 95);

  for (const char* name : {"a.png", "a.bmp", "a.jpg"}) {
    const auto load = [&] { read_as(name, {1, 28, 28}); };
    EXPECT_EQ(error_of(load), "no error");
    write(name, read(name).substr(0, read(name).size() * 3 / 4));
    EXPECT_THAT(failure_of(load), fails_with(ErrorKind::input, name, "cut short"));
    write(name, "words");
    EXPECT_THAT(failure_of(load), fails_with(ErrorKind::input, name, "is not a PNG"));
  }
}

TEST_F(Data, AnImageOfAbsurdSizeIsRefusedUnread) {
  std::string png = encode_png({{1, 1, 1}, {0}});
  write("huge.png", png.replace(16, 8, std::string("\0\1\0\0\0\1\0\0", 8)));
  EXPECT_THAT(failure_of([] {
                read_as("huge.png", {1, 8, 8});
              }),
              fails_with(ErrorKind::input, "65536 by 65536", "limit"));
}

TEST_F(Data, ClassFoldersAreMatchedByName) {
  for (const char* file : {"train/10/a.png", "train/2/a.png", "train/2/deep/b", "train/7/a.PNG",
                           "Val/7/a.png", "test/10/a.png", "train/.ipynb_checkpoints/a.png",
                           "train/__MACOSX/2/a.png", "train/2/._a.png"})
    write_pixel(std::string("zip/set/") + file, 1);
  write("zip/set/train/2/notes.txt", "text");
  if (!on_windows) std::filesystem::create_directory_symlink("..", "zip/set/train/7/loop");
  const Dataset data = Dataset::open("zip");
  EXPECT_THAT(data.classes(), ElementsAre("2", "7", "10"));
  EXPECT_THAT(data.labels(Split::train), ElementsAre(0, 0, 1, 2));
  EXPECT_THAT(data.labels(Split::validation), ElementsAre(1));
  EXPECT_THAT(data.labels(Split::test), ElementsAre(2));
  EXPECT_THAT(data.skipped(),
              ElementsAre(testing::Field(&SkippedFile::path, mentions("notes.txt"))));
  write_pixel("zip/set/test/3/a.png", 1);
  EXPECT_THAT(failure_of([] { Dataset::open("zip"); }),
              fails_with(ErrorKind::input, "test split", "'3'"));
}

TEST_F(Data, NumbersAmongNamedClassesAreNames) {
  for (const char* folder : {"train/1", "train/2", "train/blank", "test/1", "test/2"})
    write_pixel(std::string("d/") + folder + "/a.png", 1);
  EXPECT_THAT(Dataset::open("d").labels(Split::test), ElementsAre(0, 1));
  EXPECT_THAT(
      TargetNames::sorted({"dog", "ship", "zebra"}).in_places_of({{"cat", "dog", "ship"}}).names,
      ElementsAre("zebra", "dog", "ship"));
}

TEST_F(Data, DoubtfulLabelsAndColumnsAreNamed) {
  std::string warnings;
  write("t.csv", "label,a,b,c,d,remarks\ncat,0,1,2,255,fine\nNA,0,1,2,3,\n");
  EXPECT_EQ(
      Dataset::open("t.csv", {.shape = ImageShape{1, 2, 2},
                              .on_warning = [&](const std::string& line) { warnings += line; }})
          .shape(),
      (ImageShape{1, 2, 2}));
  EXPECT_THAT(warnings, mentions("'NA'", "hold no numbers"));
  write("t.csv", "label,a,b,c,d\nB\xE4r,0,1,2,255\n");
  EXPECT_THAT(failure_of([] {
                Dataset::open("t.csv", {.shape = ImageShape{1, 2, 2}});
              }),
              fails_with(ErrorKind::input, "t.csv", "CSV UTF-8"));
}

TEST_F(Data, OneBadImageStopsTheRunUnlessItIsSkipped) {
  write_pixel("d/cat/a.png", 1);
  write("d/cat/b.png", "");
  write_pixel("d/dog/c.png", 3);
  EXPECT_THAT(failure_of([] { Dataset::open("d"); }),
              fails_with(ErrorKind::input, native("d/cat/b.png"), "empty", "skip_bad_files"));
  const Dataset data = Dataset::open("d", {.skip_bad_files = true});
  EXPECT_THAT(data.labels(Split::train), ElementsAre(0, 1));
  EXPECT_THAT(data.images(Split::train, 0, 2).values(), ElementsAre(1 / 255.F, 3 / 255.F));
  EXPECT_EQ(data.skipped().at(0).path, native("d/cat/b.png"));
}

TEST_F(Data, AManifestIsReadHoweverItWasSaved) {
  write_pixel("set/in/a,1.png", 1);
  write_pixel("set/in/b.png", 2);
  for (const char* text :
       {"path,label\n\"in/a,1.png\",dog\nin/b.png,cat\n", "\"in/a,1.png\",dog\nin/b.png,cat",
        "\xEF\xBB\xBFMy pets\r\n\r\nClass;File Name\r\ndog;in\\a,1.png\r\n;\r\n cat ;in\\b.png\r\n",
        "\tpath\tlabel\n0\tin/a,1.png\tdog\n1\tin/b.png\tcat\n"}) {
    write("set/list.csv", text);
    const Dataset data = Dataset::open("set/list.csv");
    EXPECT_THAT(data.classes(), ElementsAre("cat", "dog")) << text;
    EXPECT_THAT(data.labels(Split::train), ElementsAre(1, 0)) << text;
  }
  write("set/list.csv", "path,label\nin/b.png,Cat\nin/b.png,cat\nin/b.png,cat\nin/b.png,dog\n");
  EXPECT_THAT(Dataset::open("set/list.csv").classes(), ElementsAre("cat", "dog"));
  write("set/list.csv", "path,label\nin/b.png,cat\ngone.png,dog\n");
  EXPECT_THAT(error_of([] { Dataset::open("set/list.csv"); }), mentions("gone.png", no_such_file));
  write("set/list.csv", "path,label\nin/b.png,cat\nin/caf\xE9.png,dog\n");
  EXPECT_THAT(error_of([] { Dataset::open("set/list.csv"); }), mentions("list.csv", "UTF-8"));
}

TEST_F(Data, ATableOfPixelsIsReadHoweverItWasSaved) {
  const DatasetOptions as_images{.shape = ImageShape{1, 2, 2}};
  for (const char* text : {"label,a,b,c,d\n7,0,51,102,255\n3,255,0,0,0\n",
                           "\xEF\xBB\xBF"
                           "7,0,51,102,255\r3,255,0,0,0",
                           "Scans\n\nA;B;C;D;LABEL\n0;0,2;0,4;1;7,0\n;;;;\n1;0;0;0;3,0\n",
                           ",label,a,b,c,d\n0,7,0,51,102,255\n1,3,255,0,0,0\n"}) {
    write("t.csv", text);
    const Dataset data = Dataset::open("t.csv", as_images);
    EXPECT_THAT(data.classes(), ElementsAre("3", "7")) << text;
    EXPECT_THAT(data.images(Split::train, 0, 1).values(), ElementsAre(0, 0.2F, 0.4F, 1)) << text;
  }
  for (const auto& [row, cause] :
       std::vector<std::pair<std::string, std::string>>{{"3,1,2,3", "4 cells"},
                                                        {"3,1,,3,4", "column 3 is empty"},
                                                        {"3,1,nan,3,4", "not a number"},
                                                        {",1,2,3,4", "label is empty"},
                                                        {"\"3,1,2,3,4", "quote"}}) {
    write("t.csv", "label,a,b,c,d\n7,0,51,102,255\n" + row);
    EXPECT_THAT(failure_of([&] { Dataset::open("t.csv", as_images); }),
                fails_with(ErrorKind::input, "t.csv, line 3", cause));
  }
}

TEST_F(Data, EmnistIsTransposedAndItsLettersCountFromOne) {
  write("e/emnist-letters-train-images-idx3-ubyte", idx({2, 2, 2}, "abcdefgh"));
  write("e/emnist-letters-train-labels-idx1-ubyte", idx({2}, "\x1A\x01"));
  EXPECT_THAT(Dataset::open("e").classes(), ElementsAre("a", "z"));
  EXPECT_THAT(read_as("e", {1, 2, 2}).images[0], ElementsAre('a', 'c', 'b', 'd'));
}

TEST_F(Data, CifarHasPlanesAndOneLabelOrTwo) {
  const std::string planes =
      std::string(1024, 'r') + std::string(1024, 'g') + std::string(1024, 'b');
  write("ten/data_batch_1.bin", "\x01" + planes);
  write("ten/data_batch_2.bin", "\x02" + planes);
  write("ten/batches.meta.txt", "ant\r\nbee\r\ncat\r\n\r\n");
  EXPECT_THAT(Dataset::open("ten").classes(), ElementsAre("bee", "cat"));
  EXPECT_THAT(read_as("ten", {3, 1, 1}).images[1], ElementsAre('r', 'g', 'b'));
  write("hundred/train.bin", "\x01\x63" + planes);
  EXPECT_THAT(Dataset::open("hundred").classes(), ElementsAre("99"));
  write("ten/data_batch_2.bin", planes);
  EXPECT_THAT(failure_of([] { Dataset::open("ten"); }),
              fails_with(ErrorKind::input, "data_batch_2.bin", "cut short"));
  write("python/data_batch_1", "\x80\x02}");
  EXPECT_THAT(failure_of([] { Dataset::open("python"); }),
              fails_with(ErrorKind::input, "pickle", "convlet import python"));
}

TEST_F(Data, AugmentationIsSeededAndWithinItsLimits) {
  const auto changed = [](const char* how, int epoch) {
    Pixels image(81);
    image[4 * 9 + 3] = 255;
    augment(image, {1, 9, 9}, Augmentation::parse(how), 5, epoch, 0);
    return image;
  };
  const auto places = [&](const char* how) {
    std::set<int> seen;
    for (int epoch = 0; epoch < 200; ++epoch) {
      const Pixels image = changed(how, epoch);
      seen.insert(std::ranges::max_element(image) - image.begin());
    }
    return seen;
  };
  EXPECT_THAT(places("none"), ElementsAre(39));
  EXPECT_THAT(places("flip"), ElementsAre(39, 41));
  EXPECT_THAT(places("shift=1"), ElementsAre(29, 30, 31, 38, 39, 40, 47, 48, 49));
  EXPECT_THAT(places("rotate=180"), testing::IsSupersetOf({31, 39, 41, 49}));
  EXPECT_THAT(places("erase=1"), ElementsAre(0, 39));
  EXPECT_GT(places("crop=0.3").size(), 4);
  EXPECT_EQ(changed("crop,rotate", 1), changed(" Rotate = 10 , crop=0.6", 1));
  EXPECT_THAT(error_of([] { Augmentation::parse("blur"); }), mentions("no augmentation 'blur'"));
  EXPECT_THAT(error_of([] { Augmentation::parse("crop=2"); }), mentions("from 0 to 1"));
}

}  // namespace
}  // namespace convlet::test
