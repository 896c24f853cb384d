// Typed samples: data from memory, deep pixels, and the limits of decoding.
#include <numeric>

#include "app/datasets/load/inputs.h"
#include "app/samples/augment.h"
#include "app/samples/dataset_impl.h"
#include "app/samples/picture.h"
#include "app/samples/statistics.h"
#include "convlet/dataset.h"
#include "convlet/error.h"
#include "data/pixel_types.h"
#include "runtime/system/machine.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;
using TypedSamples = InFolder;

template <class Value>
std::vector<Value> values_of(const Pixels& bytes) {
  const std::span values = values_in<Value>(bytes);
  return {values.begin(), values.end()};
}

std::vector<float> floats_of(const Tensor& tensor) {
  return {tensor.values().begin(), tensor.values().end()};
}

/// One row of floats, as an IDX file of one image.
void write_floats(const std::string& path, const std::vector<float>& values) {
  std::string bytes;
  for (const float value : values) {
    const std::string_view little = as_text(std::span(&value, 1));
    bytes.append(little.rbegin(), little.rend());
  }
  write(path, idx({1, 1, static_cast<std::uint32_t>(values.size())}, bytes, 0x0D));
}

std::optional<ErrorKind> kind_thrown_by(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

TEST_F(TypedSamples, MemoryIsCopiedUnlessItIsKeptAlive) {
  auto pixels =
      std::make_shared<std::vector<std::uint16_t>>(std::vector<std::uint16_t>{0, 65535, 13107, 1});
  const std::vector<int> labels{2, 0};
  MemoryData given{.train = {{pixels->data(), PixelType::uint16, 2, {2, 1, 1}}, labels}};
  const Dataset copied = Dataset::from_memory(given);
  given.keep_alive = pixels;
  const Dataset borrowed = Dataset::from_memory(given);
  EXPECT_EQ(borrowed.impl()[Split::train].images.checksum(),
            copied.impl()[Split::train].images.checksum());
  (*pixels)[0] = 65535;
  pixels.reset();
  given.keep_alive.reset();

  EXPECT_THAT(floats_of(copied.images(Split::train, 0, 2)), ElementsAre(0, 1, 0.2F, 1 / 65535.F));
  EXPECT_THAT(floats_of(borrowed.images(Split::train, 0, 2)), ElementsAre(1, 1, 0.2F, 1 / 65535.F));
  EXPECT_THAT(copied.classes(), ElementsAre("0", "1", "2"));
  EXPECT_EQ(copied.labels(Split::train), labels);
  EXPECT_EQ(copied.pixel_type(), PixelType::uint16);
}

TEST_F(TypedSamples, TargetsAndPlanesComeBackAsTheyWereGiven) {
  std::vector<float> pixels(24);
  std::iota(pixels.begin(), pixels.end(), -5);
  const std::vector<float> targets{1, 2, 3, 4, 5, 6};
  const Dataset data = Dataset::from_memory(
      {.test = {{pixels.data(), PixelType::float32, 3, {4, 1, 2}, true}, {}, targets},
       .keep_alive = std::make_shared<int>()});
  EXPECT_EQ(floats_of(data.images(Split::test, 0, 3)), pixels);
  EXPECT_THAT(data.targets(Split::test).shape(), ElementsAre(3, 2));
  EXPECT_TRUE(data.classes().empty());

  const Dataset part = data.subset(Split::test, std::vector<std::size_t>{2, 0});
  EXPECT_THAT(floats_of(part.targets(Split::train)), ElementsAre(5, 6, 1, 2));
  EXPECT_EQ(floats_of(part.images(Split::train, 0, 1)), floats_of(data.images(Split::test, 2, 1)));
}

TEST_F(TypedSamples, WrongMemoryDataIsNamedWithItsFault) {
  const std::vector<float> numbers{1, 2, NAN};
  const std::vector<int> labels{0, 2, -1};
  const ImageView two{numbers.data(), PixelType::float32, 2, {1, 1, 1}};
  const auto error = [](const MemoryData& given) {
    return error_of([&] { Dataset::from_memory(given); });
  };
  const std::span all(labels);
  const std::span targets(numbers);
  EXPECT_THAT(error({}), mentions("no images"));
  EXPECT_THAT(error({{two, all}}), mentions("2 images but 3 labels"));
  EXPECT_THAT(error({{two, all.last(2)}}), mentions("image 1", "label -1"));
  EXPECT_THAT(error({.train = {two, all.first(2)}, .class_names = {"a", "b"}}),
              mentions("label 2", "0 to 1"));
  EXPECT_THAT(error({{two, {}, targets}}), mentions("2 images but 3 targets"));
  EXPECT_THAT(error({{two, {}, targets.last(2)}}), mentions("label 1", "finite"));
  EXPECT_THAT(error({{two, all.first(2), targets.first(2)}}), mentions("both classes and targets"));
  EXPECT_THAT(error({{two}, {{numbers.data(), PixelType::float32, 1, {2, 1, 1}}}}),
              mentions("x_validation", "2 columns, not 1"));
}

TEST_F(TypedSamples, DeepPicturesChangeAsBytesDo) {
  Picture bytes = Picture::black({5, 9, 7});
  for (std::size_t i = 0; i < bytes.pixels.size(); ++i) bytes.pixels[i] = i * i % 251;
  const auto changed = [&](DType dtype) {
    Picture picture = bytes;
    change_type(picture, dtype);
    turn_upright(picture, 6);
    invert(picture);
    convert(picture, {5, 6, 8}, Resize::crop);
    augment(picture.pixels, picture.shape, Augmentation::parse("shift,rotate,flip,erase=1"), 1, 2,
            3, dtype);
    change_type(picture, DType::f32, 255);
    return picture;
  };
  const std::vector<float> expected = values_of<float>(changed(DType::u8).pixels);
  EXPECT_THAT(values_of<float>(changed(DType::u16).pixels), Pointwise(FloatNear(1.01F), expected));
  Picture floats = changed(DType::f32);
  for (float& value : values_in<float>(floats.pixels)) value *= 255;
  EXPECT_THAT(values_of<float>(floats.pixels), Pointwise(FloatNear(1.01F), expected));
}

TEST_F(TypedSamples, OddRangesAreStandardizedAndShownStretched) {
  const auto data_of = [](const auto& values, PixelType type) {
    return Dataset::from_memory({{{values.data(), type, 1, {1, 1, 2}}}});
  };
  const Dataset narrow = data_of(std::vector<float>{1e6, 1e6 + 0.5}, PixelType::float32);
  const Images& images = narrow.impl()[Split::train].images;
  EXPECT_THAT(normalization_of(images).mean, ElementsAre(1e6 + 0.25));
  EXPECT_THAT(normalization_of(images).deviation, ElementsAre(0.25));
  EXPECT_THAT(displayable(images, 0).pixels, ElementsAre(0, 255));
  EXPECT_TRUE(narrow.impl().needs_normalizing());
  EXPECT_TRUE(
      data_of(std::vector<std::uint16_t>{0, 4095}, PixelType::uint16).impl().needs_normalizing());
  EXPECT_FALSE(
      data_of(std::vector<std::uint16_t>{0, 60000}, PixelType::uint16).impl().needs_normalizing());
  EXPECT_FALSE(
      data_of(std::vector<float>{0.1, 0.9}, PixelType::float32).impl().needs_normalizing());
}

TEST_F(TypedSamples, LaterInputsGetTheScaleOfTheTrainingImages) {
  const auto prepared = [](const std::vector<float>& training, const std::vector<float>& later) {
    write_floats("train-images.idx", training);
    write_floats("later-images.idx", later);
    const Dataset data = Dataset::open("train-images.idx", {.need_labels = false});
    const Images images = read_inputs({.paths = {"later-images.idx"}},
                                      {.shape = data.shape(), .spec = data.spec()}, {})
                              .images;
    Picture picture{images.shape(), images[0], images.dtype()};
    change_type(picture, DType::f32);
    return values_of<float>(picture.pixels);
  };
  EXPECT_THAT(prepared({-1000, 400}, {30, 200}), ElementsAre(30, 200));
  EXPECT_THAT(prepared({-0.9, 0.777}, {0, 0.5}), ElementsAre(0.5, 0.75));
  EXPECT_THAT(prepared({7, 4095}, {0, 200}), ElementsAre(0, 200 / 65535.0F));
  EXPECT_THAT(prepared({0.1, 0.777}, {-0.5, 2.5}), ElementsAre(-0.5, 2.5));
  EXPECT_THAT(prepared({0.1, 0.777}, {51, 255}), ElementsAre(0.2F, 1));
  EXPECT_THAT(error_of([&] { prepared({0, 255}, {-2.1, 2.6}); }), mentions("-2.1 to 2.6", "scale"));
}

TEST_F(TypedSamples, DecodingKeepsToTheMemoryLimitOrRefuses) {
  const Picture large = Picture::black({1, 2000, 2000});
  write("a/1.pgm", "P5 2000 2000 255\n" + std::string(as_text(large.pixels)));
  write("b/1.pgm", "P5 1 1 255\n7");
  const DatasetOptions options{.shape = ImageShape{1, 4, 4},
                               .skip_bad_files = true,
                               .memory_limit = resident_bytes() + (4 << 20)};
  EXPECT_THAT(error_of([&] { Dataset::open(".", options); }), mentions("1.pgm", "memory_limit"));
  EXPECT_EQ(kind_thrown_by([&] { Dataset::open(".", options); }), ErrorKind::memory);
}

TEST_F(TypedSamples, ReadingStopsWhenAsked) {
  write("f/a/1.pgm", "P5 1 1 255\n7");
  write("f/b/1.pgm", "P5 1 1 255\n7");
  bool decoding = false;
  EXPECT_EQ(kind_thrown_by([&] {
              Dataset::open("f", {.on_progress = [&](const LoadProgress&) { decoding = true; },
                                  .should_stop = [&] { return decoding; }});
            }),
            ErrorKind::interrupted);
  EXPECT_EQ(kind_thrown_by([] { Dataset::open("digits", {.should_stop = [] { return true; }}); }),
            ErrorKind::interrupted);
}

TEST_F(TypedSamples, ASkippedFileKeepsItsWholeCause) {
  write("f/a/1.pgm", "P5 1 1 255\n7");
  write("f/b/1.pgm", "P5 1 1 255\n7");
  write("f/b/x; y.pgm", "P5 9 9 255\n7");
  EXPECT_EQ(Dataset::open("f", {.skip_bad_files = true}).skipped().at(0).reason,
            native("f/b/x; y.pgm") + " is cut short or damaged");
}

}  // namespace
}  // namespace convlet::test
