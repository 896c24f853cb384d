#include <fmt/format.h>

#include <numeric>

#include "app/datasets/load/inputs.h"
#include "app/samples/mask_encoding.h"
#include "app/samples/selection.h"
#include "data/pixel_types.h"
#include "tests/support/layouts.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;

/// A noisy image with a bright square, whose place depends on `number`, or the square's mask.
std::string square_png(int number, bool is_mask) {
  Picture picture = Picture::black({1, 32, 32});
  const int left = number * 7 % 20;
  const int top = number * 11 % 19;
  for (int i = 0; i < 32 * 32; ++i) {
    const bool inside = i % 32 >= left && i % 32 < left + 10 && i / 32 >= top && i / 32 < top + 10;
    picture.pixels[i] = (inside ? 200 : 0) + (is_mask ? 0 : (i * i + number) % 47);
  }
  return encode_png(picture);
}

class Masks : public Layout {
 protected:
  static constexpr int count = 16;

  /// "{}" in each pattern stands for the file's number.
  static void write_each(const std::string& pattern, const std::function<std::string(int)>& make) {
    for (int i = 0; i < count; ++i) write(fmt::format(fmt::runtime(pattern), i), make(i));
  }
  static void write_images(const std::string& pattern) {
    write_each(pattern, [](int i) { return square_png(i, false); });
  }
  /// With an offset, they are of other images than those that have their numbers.
  static void write_masks(const std::string& pattern, int offset = 0) {
    write_each(pattern, [&](int i) { return square_png(i + offset, true); });
  }
  static std::string refusal(const std::string& folder) {
    return error_of([&] { Dataset::open(folder); });
  }

  /// A vertical stripe for each value.
  static Picture stripes(const std::vector<std::uint8_t>& values) {
    Picture picture = Picture::black({1, 32, 32});
    for (std::size_t i = 0; i < picture.pixels.size(); ++i)
      picture.pixels[i] = values[i % 32 * values.size() / 32];
    return picture;
  }
  static void write_set(const std::string& folder, const std::string& mask) {
    write_images(folder + "/images/{}.png");
    write_each(folder + "/masks/{}.png", [&](int) { return mask; });
  }
  static Picture first_mask(const Dataset& data) { return data.impl()[Split::train].masks[0]; }
  static DatasetOptions like(const Dataset& data) {
    DatasetOptions options{
        .shape = data.shape(), .objective = data.objective(), .spec = data.spec()};
    options.spec.layout.clear();
    return options;
  }

  const std::string voc =
      "<annotation><object><bndbox><xmin>1</xmin></bndbox></object></annotation>";
};

TEST_F(Masks, ArePairedWithTheirImagesInEachLayout) {
  const std::vector<std::array<std::string, 2>> cases{
      {"image/{}.png", "label/{}.png"},
      {"a/{}.png", "b/{}.png"},
      {"img/img_{}.png", "gt/mask_{}.png"},
      {"train/images/{}.png", "train/masks/{}_mask.png"},
      {"images/train/{}_left.png", "fine/train/{}_gtFine_labelIds.png"},
      {"train_images/{}.png", "train_masks/{}.png"},
      {"train/{}.png", "trainannot/{}.png"},
      {"train/{}.png", "masks/{}.png"},
      {"JPEGImages/{}.jpg", "SegmentationClass/{}.png"},
      {"raw/s{}.png", "masks/Mask of s{}.png"},
      {"case{}/image.png", "case{}/mask.png"},
      {"all/x{}.png", "all/x{}_mask.png"}};
  for (int number = 0; const auto& [images, masks] : cases) {
    const std::string set = fmt::format("d{}", ++number);
    write_images(fmt::format("{}/{}", set, images));
    write_masks(fmt::format("{}/{}", set, masks));
    const Dataset data = Dataset::open(set);
    ASSERT_EQ(data.size(Split::train), count) << masks;
    EXPECT_THAT(data.classes(), ElementsAre("0", "200"));
    for (int i = 0; i < count; ++i) {
      const Tensor image = data.image(Split::train, i), mask = data.mask(Split::train, i);
      EXPECT_TRUE(std::ranges::equal(image.values(), mask.values(), {}, [](float pixel) {
        return std::round(pixel);
      })) << masks;
    }
    const NamedImages inputs = read_inputs({.paths = {set}}, like(data), {});
    EXPECT_EQ(inputs.names, data.image_files(Split::train));
    EXPECT_EQ(inputs.whole.checksum(), data.impl()[Split::train].whole.checksum());
  }
  EXPECT_THAT(contents("d1", {.objective = ObjectiveKind::classification}),
              mentions("has a mask for each image"));
  EXPECT_EQ(read_inputs({.paths = {"d1"}}, {.shape = ImageShape{1, 8, 8}}, {}).images.count(),
            2 * count);
}

TEST_F(Masks, SplitsMayShareNamesAndLackMasks) {
  for (const std::string split : {"train", "val", "test"})
    write_images("d/images/" + split + "/{}.png");
  write_masks("d/masks/train/{}.png");
  write_each("d/masks/val/{}.png", [](int) { return encode_png(stripes({0, 100})); });
  contents("d");
  EXPECT_THAT(description, mentions("16 train + 16 validation + 16 test", "0, 100, 200"));
  EXPECT_THAT(warnings, mentions("test has no masks", "'100' is in the validation split"));

  write_set("voc", square_png(0, true));
  write("voc/ImageSets/Segmentation/train.txt", "0\r\n1\r\n");
  write("voc/ImageSets/Segmentation/val.txt", "2\n");
  write_images("voc/aug/image_{}_1.png");
  write_masks("voc/aug/mask_{}_1.png");
  contents("voc");
  EXPECT_THAT(description, mentions("2 train + 1 validation"));
  EXPECT_THAT(warnings, mentions("in no list", "augmented copy"));

  for (const char* day : {"days/12-aug-2023", "days/3-sep-2023"})
    write_set(day, square_png(0, true));
  EXPECT_EQ(Dataset::open("days").size(Split::train), 2 * count);
}

TEST_F(Masks, ComeFromAManifest) {
  write_set("d", square_png(0, true));
  table(
      "mask,file,patient,site,split\nmasks/0.png,images/0.png,p,x,train\n"
      "1.png,1.png,p,y,train\n,images/2.png,q,x,test\n",
      {.group = "patient", .by = "site"});
  EXPECT_THAT(description, mentions("masks in column 'mask'", "2 train + 1 test", "'patient'"));
  EXPECT_THAT(warnings, testing::Not(mentions("all name images")));
  EXPECT_THAT(table("image,mask\nimages/0.png,masks/0.png\nimages/0.png,masks/1.png\n"),
              mentions("instances"));
  EXPECT_THAT(table("image,mask\nimages/0.png,masks/0.png\nimages/1.png,\n"),
              mentions("1.png has no mask"));
  write("d/list.txt", "/old/images/0.png /old/masks/0.png\n/old/images/1.png /old/masks/1.png\n");
  EXPECT_THAT(Dataset::open("d/list.txt").image_files(Split::train),
              ElementsAre(native("d/images/0.png"), native("d/images/1.png")));
  table("image,mask,class\nimages/0.png,masks/0.png,a\nimages/1.png,masks/1.png,b\n");
  EXPECT_THAT(warnings, mentions("not its column 'class'"));
  EXPECT_THAT(Dataset::open("d/t.csv", {.label_column = "class"}).classes(), ElementsAre("a", "b"));
}

TEST_F(Masks, AreWrittenAsTheyWereRead) {
  const Picture classes = stripes({0, 1, 2});
  const std::vector<MaskSpec> specs{
      {.values = {0, 1, 2}},
      {.values = {0, 128, 255}},
      {.values = {0, 257, 60000}},
      {.kind = MaskKind::colours, .values = {0, 0x00FF00, 0xFF0000}},
      {MaskKind::palette, {0, 1, 3}, {0, 0x800000, 0x008000, 0x000080}}};
  for (MaskSpec spec : specs) {
    write_set("d", encode_mask(classes, spec));
    const Dataset data = Dataset::open("d");
    if (!spec.palette.empty()) spec.palette.resize(256);
    EXPECT_EQ(data.spec().masks, spec);
    EXPECT_EQ(first_mask(data).pixels, classes.pixels);
    data.spec().save("spec.json");
    EXPECT_EQ(DataSpec::load("spec.json").masks, spec);
  }
  // If the palettes disagree, the colours count.
  write("d/masks/0.png",
        encode_mask(classes, MaskSpec{MaskKind::palette, {2, 0, 1}, {0x800000, 0x000080, 0}}));
  EXPECT_THAT(Dataset::open("d").classes(), ElementsAre("#000000", "#000080", "#800000"));
}

TEST_F(Masks, MayBeBlurredOnlyIfTheyHaveTwoClasses) {
  const auto blurred = [](Picture picture) {
    convert(picture, {1, 23, 23}, Resize::stretch);
    convert(picture, {1, 32, 32}, Resize::stretch);
    return picture;
  };
  const Picture two = stripes({0, 255, 0, 255, 0});
  for (const std::string& file : {encode_jpeg(two), encode_png(blurred(two))}) {
    write_set("d", file);
    const Dataset data = Dataset::open("d");
    EXPECT_THAT(data.description(), mentions("0, 255, blurred"));
    EXPECT_EQ(first_mask(data).pixels, stripes({0, 1, 0, 1, 0}).pixels);
    write("d/masks/3.png", encode_png(stripes({0, 1})));
    EXPECT_THAT(refusal("d"), mentions("3.png holds 1"));

    write_set("later", encode_png(stripes({0, 1, 2})));
    EXPECT_THAT(contents("later", like(data)), mentions("values up to 2"));
    write_set("later",
              encode_mask(stripes({0, 1}), MaskSpec{MaskKind::palette, {0, 1}, {0, 0x800000}}));
    EXPECT_THAT(contents("later", like(data)), mentions("holds 1"));
  }
  Picture slight = two;
  for (std::size_t i = 0; i < slight.pixels.size(); i += 37) slight.pixels[i] ^= 1;
  write_set("d", encode_png(slight));
  EXPECT_EQ(first_mask(Dataset::open("d")).pixels, stripes({0, 1, 0, 1, 0}).pixels);
  write_images("three/images/{}.png");
  write_each("three/masks/{}.jpg", [](int) { return encode_jpeg(stripes({0, 255, 0, 128, 0})); });
  EXPECT_THAT(refusal("three"), mentions("is a JPEG"));
}

TEST_F(Masks, IgnoreAValueAndTakeNames) {
  write_set("d", encode_png(stripes({0, 1, 2, 255})));
  contents("d");
  EXPECT_THAT(warnings, mentions("255 in the masks", "ignore_value"));
  const Dataset data = Dataset::open("d", {.class_names = {"z", "y", "x", "w"}});
  EXPECT_THAT(data.impl()[Split::train].values_of(0), ElementsAre(0.25, 0.25, 0.25, 0));
  EXPECT_EQ(data.mask(Split::train, 0).values().back(), -1);
  EXPECT_THAT(Dataset::open("d", {.ignore_value = 1}).classes(), ElementsAre("0", "2", "255"));
  EXPECT_THAT(contents("d", {.class_names = {"a", "b"}}), mentions("3 classes, but 2 are named"));
}

TEST_F(Masks, OfLaterDataFollowTheModel) {
  write_set("d", encode_png(stripes({0, 100, 200})));
  const Dataset data = Dataset::open("d", {.class_names = {"a", "b", "c"}});
  write_set("later", encode_png(stripes({200, 0})));
  const Dataset later = Dataset::open("later").read_as(like(data));
  EXPECT_EQ(later.classes(), data.classes());
  EXPECT_EQ(first_mask(later).pixels, stripes({2, 0}).pixels);
  write("later/masks/7.png", encode_png(stripes({0, 9})));
  EXPECT_THAT(contents("later", like(data)), mentions("7.png holds 9", "0, 100, 200"));

  DatasetOptions imported = like(data);
  imported.spec.masks.reset();
  write_set("later", encode_png(stripes({2, 0})));
  EXPECT_EQ(first_mask(Dataset::open("later", imported)).pixels, stripes({2, 0}).pixels);
  data.save_npz("d.npz");
  EXPECT_EQ(first_mask(Dataset::open("d.npz", like(data))).pixels, first_mask(data).pixels);
  Dataset::open("d").save_npz("unnamed.npz");
  EXPECT_EQ(first_mask(Dataset::open("unnamed.npz", like(data))).pixels, first_mask(data).pixels);
}

TEST_F(Masks, ForFineTuningKeepTheModelsClassesIfTheyCan) {
  const auto classes_after = [](const Picture& first, const Picture& later,
                                const std::vector<std::string>& names) {
    write_set("first", encode_png(first));
    write_set("later", encode_png(later));
    DatasetOptions options = like(Dataset::open("first", {.class_names = names}));
    options.allows_new_classes = true;
    return Dataset::open("later", options).classes();
  };
  const std::vector<std::string> two{"a", "b"}, three{"a", "b", "c"};
  EXPECT_EQ(classes_after(stripes({0, 255}), stripes({0, 1}), two), two);
  EXPECT_EQ(classes_after(stripes({0, 1, 2}), stripes({0, 2}), three), three);
  EXPECT_EQ(classes_after(stripes({0, 1, 2}), stripes({0, 1, 2, 255}), three), three);
  EXPECT_THAT(classes_after(stripes({0, 1, 2}), stripes({0, 7}), three), ElementsAre("0", "7"));
  EXPECT_THAT(classes_after(stripes({0, 1, 2, 255}), stripes({0, 255}), three),
              ElementsAre("0", "255"))
      << "255 is the foreground here, though the model ignores it";
}

TEST_F(Masks, InBlackAndWhiteStandForEachOtherInLaterData) {
  write_set("first", encode_png(stripes({0, 255})));
  const Dataset first = Dataset::open("first");
  write_set("ones", encode_png(stripes({0, 1})));
  Picture blurred = stripes({0, 255});
  convert(blurred, {1, 11, 11}, Resize::stretch);
  convert(blurred, {1, 32, 32}, Resize::stretch, Resample::bicubic);
  write_set("blurred", encode_png(blurred));
  for (const char* later : {"ones", "blurred"})
    EXPECT_EQ(first_mask(Dataset::open(later, like(first))).pixels, first_mask(first).pixels)
        << later;
}

TEST_F(Masks, ArePairedByATableOfAnyName) {
  write_images("d/a/x{}.png");
  write_masks("d/b/y{}.png");
  std::string list = "image,mask\n";
  for (int i = 0; i < count; ++i) list += fmt::format("a/x{0}.png,b/y{0}.png\n", i);
  write("d/list.csv", list);
  EXPECT_THAT(Dataset::open("d").classes(), ElementsAre("0", "200"));
}

TEST_F(Masks, ThatCannotBeUsedAreNamed) {
  write_set("d", encode_png(stripes({0, 1})));
  std::filesystem::remove("d/masks/3.png");
  EXPECT_THAT(refusal("d"), mentions(native("images/3.png has no mask"), "skip_bad_files"));
  write("d/masks/3.png", dot(0));
  EXPECT_THAT(refusal("d"), mentions(native("masks/3.png is 1 by 1")));
  write("d/masks/4.png", "broken");
  EXPECT_EQ(Dataset::open("d", {.skip_bad_files = true}).size(Split::train), count - 2);
  for (const char* file : {"d/masks/3.png", "d/masks/4.png"})
    write(file, encode_png(stripes({0, 255})));
  EXPECT_THAT(refusal("d"), mentions("3.png holds 255", "no mask has both"));
  write_masks("d/gt/{}.png");
  EXPECT_THAT(refusal("d"), mentions("could be the mask of"));

  write_set("blank", encode_png(stripes({0})));
  EXPECT_THAT(refusal("blank"), mentions("only the value 0"));
  write_each("blank/masks/{}.png", [](int i) {
    std::vector<std::uint8_t> objects(i + 1);
    std::iota(objects.begin(), objects.end(), 0);
    return encode_png(stripes(objects));
  });
  EXPECT_THAT(refusal("blank"), mentions("instances are not supported"));
  write_images("nuclei/n{0}/images/n{0}.png");
  write_masks("nuclei/n{0}/masks/x{0}y{0}.png");
  EXPECT_THAT(refusal("nuclei"), mentions("do not pair", "instance"));
  write("volumes/a.nii.gz", "");
  EXPECT_THAT(refusal("volumes"), mentions("volumes are not supported"));
}

TEST_F(Masks, AreRefusedIfAnImageHasTwo) {
  write_images("eyes/images/{}_training.png");
  write_masks("eyes/mask/{}_training_mask.png");
  write_masks("eyes/1st_manual/{}_manual1.png");
  EXPECT_THAT(refusal("eyes"), mentions("could be the mask of", "manual1"));
  write_images("lesions/x{}.png");
  write_masks("lesions/x{}_mask.png");
  write("lesions/x3_mask_1.png", square_png(5, true));
  EXPECT_THAT(refusal("lesions"), mentions("could be the mask of", "x3_mask_1.png"));
}

TEST_F(Masks, WhoseNamesDoNotPairAreNotTakenForAClass) {
  write_images("d/imagesTr/em_{}_0000.png");
  write_masks("d/labelsTr/em_{}.png");
  EXPECT_THAT(refusal("d"), mentions("do not pair"));
  EXPECT_EQ(Dataset::open("d", {.objective = ObjectiveKind::classification}).classes().size(), 2);
  write_images("cells/01/t{}.png");
  write_masks("cells/01_GT/SEG/man_seg{}.png");
  EXPECT_THAT(refusal("cells"), mentions("do not pair"));
}

TEST_F(Masks, ComeFromArrays) {
  const Pixels x(40, 7);
  const auto open = [&](const std::vector<float>& y, std::vector<std::int64_t> shape) {
    return Dataset::from_memory({.train = {.x = ArrayView{x.data(), 'u', 1, {1, 1, 4}},
                                           .y = ArrayView{y.data(), 'f', 4, std::move(shape)}}});
  };
  const std::vector<float> plain{0, 1, 1, 0};
  for (const Dataset& data :
       {open(plain, {1, 1, 4}), open(plain, {1, 1, 4, 1}), open(plain, {1, 1, 1, 4}),
        open({1, 0, 0, 1, 0, 1, 1, 0}, {1, 1, 4, 2}), open({1, 0, 0, 1, 0, 1, 1, 0}, {1, 2, 1, 4})})
    EXPECT_THAT(first_mask(data).pixels, ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(first_mask(open({0, 1, -100, 0}, {1, 1, 4})).pixels, ElementsAre(0, 1, 255, 0));
  EXPECT_THAT(error_of([&] { open(plain, {1, 2, 2}); }), mentions("its image is 1x4"));
  EXPECT_THAT(error_of([&] { open({0, 1, NAN, 0}, {1, 1, 4}); }), mentions("NaN"));
  EXPECT_THAT(error_of([&] {
                open(std::vector<float>(8, 1), {1, 1, 4, 2});
              }),
              mentions("not one-hot"));
  EXPECT_THAT(error_of([&] { open(plain, {1, 1, 1, 4, 1}); }), mentions("volumes"));
}

TEST_F(Masks, KeepTheirSizesInMemoryOrOnDisk) {
  write_set("d", square_png(0, true));
  write("d/images/0.png",
        encode_mask({{1, 2, 3}, {1, 2, 3, 4, 5, 6}}, MaskSpec{.values = {0, 1, 2, 3, 4, 5, 999}}));
  write("d/masks/0.png", encode_png({{1, 2, 3}, {0, 0, 0, 200, 200, 200}}));
  for (const std::size_t memory : {1 << 20, 3000}) {
    const Dataset data = Dataset::open("d", {.shape = ImageShape{1, 16, 16}, .max_memory = memory});
    const LabelledImages& split = data.impl()[Split::train];
    EXPECT_EQ(split.whole.on_disk(), memory == 3000);
    EXPECT_THAT(data.description(), mentions("1x2x3 to 1x32x32"));
    Picture part = split.whole.part(0, 0, 1, 2, 2);
    EXPECT_THAT(values_in<std::uint16_t>(part.pixels), ElementsAre(2, 3, 5, 999));
    EXPECT_EQ(data.shape(), (ImageShape{1, 16, 16}));
    EXPECT_TRUE(data.targets(Split::train).values().empty());
    EXPECT_THAT(error_of([&] { data.images(Split::train, 0, 2); }), mentions("differ in size"));
    EXPECT_THAT(error_of([&] { data.save_npz("d.npz"); }), mentions("one size"));
    EXPECT_EQ(first_mask(data.subset(Split::train, std::array<std::size_t, 1>{1})).pixels,
              split.masks[1].pixels);
    EXPECT_EQ(pooled(data.impl())[Split::train].masks.checksum(), split.masks.checksum());
    data.save_preview("sheet.png");
  }
}

TEST_F(Masks, BoxesAreRefusedInEachFormat) {
  write_images("yolo/images/train/{}.png");
  write_each("yolo/labels/train/{}.txt", [](int i) { return i == 0 ? "" : "3 0.5 0.5 0.2 1\r\n"; });
  EXPECT_THAT(refusal("yolo"),
              mentions(native("yolo/labels/train"), "YOLO", "boxes are not supported", "crop"));
  write_images("voc/JPEGImages/{}.png");
  write_each("voc/Annotations/{}.xml", [&](int) { return voc; });
  EXPECT_THAT(refusal("voc"), mentions(native("voc/Annotations"), "Pascal VOC"));
  write_images("coco/train2017/{}.png");
  write("coco/annotations/instances.json",
        "{" + std::string(3 << 20, ' ') +
            R"("annotations": [{"image_id": 1, "bbox": [1, 1, 2, 2]}]})");
  EXPECT_THAT(refusal("coco"), mentions(native("coco/annotations"), "COCO"));
}

TEST_F(Masks, ClassesThatShareFileNamesAreNotMasks) {
  write_images("photos/cat/{}.png");
  write_images("photos/mask/{}.png");
  write_masks("glyphs/a/{}.png");
  write_masks("glyphs/label/{}.png", 5);
  write_images("mixed/photo/{}.png");
  write_masks("mixed/drawing/{}.png", 5);
  for (const char* folder : {"photos", "glyphs", "mixed"})
    EXPECT_EQ(Dataset::open(folder).classes().size(), 2) << folder;
}

TEST_F(Masks, AreIgnoredBesideImagesThatHaveClasses) {
  write_images("split/train/cat/{}.png");
  write_images("split/train/dog/d{}.png");
  write_masks("split/masks/{}.png");
  write_each("split/train/cat/{}.xml", [&](int) { return voc; });
  EXPECT_THAT(Dataset::open("split").classes(), ElementsAre("cat", "dog"));

  write_images("pets/images/{}.png");
  write_masks("pets/trimaps/{}.png");
  write("pets/labels.csv", "path,label\nimages/0.png,cat\nimages/1.png,dog\n");
  EXPECT_THAT(Dataset::open("pets").classes(), ElementsAre("cat", "dog"));
  write("pets/labels.csv", "path,a,b\nimages/0.png,x,p\nimages/1.png,y,p\nimages/2.png,y,q\n");
  EXPECT_THAT(contents("pets"), testing::Not(mentions("=x")));
  EXPECT_THAT(warnings, mentions("labels.csv", "label_column"));

  write_images("one/cat/{}.png");
  write_each("one/cat/{}.xml", [&](int) { return voc; });
  EXPECT_THAT(refusal("one"), mentions("boxes are not supported"));
  EXPECT_THAT(Dataset::open("one", {.spec = {.pixels = PixelSpec{}}}).classes(),
              ElementsAre("cat"));
}

}  // namespace
}  // namespace convlet::test
