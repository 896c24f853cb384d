#include <map>

#include "tests/support/layouts.h"

namespace convlet::test {
namespace {

class Tiff : public Layout {
 protected:
  enum Tag : std::uint16_t {
    width = 256,
    height = 257,
    bits = 258,
    compression = 259,
    photometric = 262,
    strip_offsets = 273,
    samples = 277,
    rows_per_strip = 278,
    strip_sizes = 279,
    predictor = 317,
    tile_width = 322,
    tile_height = 323,
    tile_offsets = 324,
    tile_sizes = 325,
    subsampling = 530,
    no_data = 42113,
  };
  /// Each has one or two values, which fit into its entry.
  using TiffTags = std::map<Tag, std::vector<std::uint16_t>>;

  /// The pixels start at byte 8.
  static std::string tiff_of(const TiffTags& tags, const std::string& pixels) {
    std::string file = "II";
    const auto add = [&](std::initializer_list<std::size_t> shorts) {
      for (const std::size_t value : shorts)
        file += {static_cast<char>(value & 0xFF), static_cast<char>(value >> 8)};
    };
    add({42, 8 + pixels.size(), 0});
    file += pixels;
    add({tags.size()});
    for (const auto& [tag, values] : tags) {
      const bool is_text = tag == no_data;
      add({tag, is_text ? 2U : 3U, values.size() * (is_text ? 2 : 1), 0, values.front(),
           values.size() > 1 ? values.back() : 0U});
    }
    add({0, 0});
    return file;
  }

  /// The first and the last sample of the image, with `changes` made to its tags.
  static std::string corners(TiffTags tags, const TiffTags& changes, const std::string& pixels) {
    for (const auto& [tag, values] : changes) tags[tag] = values;
    write("a.tif", tiff_of(tags, pixels));
    try {
      const Tensor image =
          Dataset::open("a.tif", {.need_labels = false}).images(Split::train, 0, 1);
      return std::to_string(std::lround(255 * image.values().front())) + " " +
             std::to_string(std::lround(255 * image.values().back()));
    } catch (const Error& error) {
      return error.what();
    }
  }

  const TiffTags strips{{width, {16}},          {height, {32}},         {bits, {8}},
                        {photometric, {1}},     {rows_per_strip, {16}}, {strip_offsets, {8, 0}},
                        {strip_sizes, {256, 0}}};
  const TiffTags tiles{{width, {20}},          {height, {10}},        {bits, {8}},
                       {photometric, {1}},     {tile_width, {16}},    {tile_height, {16}},
                       {tile_offsets, {0, 8}}, {tile_sizes, {0, 256}}};
  const std::string grey = std::string(256, 'd');
};

TEST_F(Tiff, EmptyStripsAndTilesAreZeroOrTheNoDataValue) {
  EXPECT_EQ(corners(strips, {}, grey), "100 0");
  EXPECT_EQ(corners(tiles, {}, grey), "0 100");
  EXPECT_EQ(corners(tiles, {{no_data, {'7'}}}, grey), "7 100");
  const TiffTags ycbcr{
      {photometric, {6}}, {samples, {3}}, {subsampling, {1, 1}}, {tile_sizes, {0, 768}}};
  EXPECT_EQ(corners(tiles, ycbcr, std::string(768, '\x80')), "0 128");
}

TEST_F(Tiff, MissingStripsAreDamage) {
  EXPECT_THAT(corners(strips, {{strip_offsets, {8}}, {strip_sizes, {256}}}, grey),
              mentions("damaged"));
  EXPECT_THAT(corners(strips, {{strip_offsets, {8, 9999}}, {strip_sizes, {256, 256}}}, grey),
              mentions("damaged"));
}

TEST_F(Tiff, WhatLibtiffLacksIsNamed) {
  EXPECT_THAT(corners(strips, {{compression, {34712}}}, grey), mentions("compression 34712"));
  EXPECT_THAT(corners(strips, {{compression, {8}}, {predictor, {34892}}}, grey),
              mentions("cannot read", "Predictor"));
}

}  // namespace
}  // namespace convlet::test
