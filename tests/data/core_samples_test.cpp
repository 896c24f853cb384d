#include <gmock/gmock.h>

#include <zlib.h>
#include <numeric>

#include "convlet/core.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

using CoreSamples = InFolder;
using core::Samples;
using testing::ElementsAre;

/// A PNG of one row of 8-bit pixels. `colour_type` is 0 for grey, 2 for RGB and 6 for RGBA.
std::string png_row(int width, char colour_type, const std::string& pixels) {
  const auto number = [](std::uint32_t n) { return idx({n}, "").substr(4); };
  const auto chunk = [&](const std::string& body) {
    return number(body.size() - 4) + body +
           number(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
  };
  const std::string row = '\0' + pixels;
  std::string packed(100, '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(row.data()), row.size());
  return "\x89PNG\r\n\x1A\n" +
         chunk("IHDR" + number(width) + number(1) + std::string{8, colour_type, 0, 0, 0}) +
         chunk("IDAT" + packed.substr(0, size)) + chunk("IEND");
}

TEST_F(CoreSamples, ComeFromIdxFilesPlainOrGzipped) {
  write("images", idx({2, 1, 3}, "abcdef"));
  write("labels.gz", gzipped(idx({2}, {7, 1})));
  const Samples samples = Samples::read_idx("images", "labels.gz");
  EXPECT_EQ(samples.shape, (ImageShape{1, 1, 3}));
  EXPECT_THAT(samples.pixels, ElementsAre('a', 'b', 'c', 'd', 'e', 'f'));
  EXPECT_THAT(samples.labels, ElementsAre(7, 1));
}

TEST_F(CoreSamples, RefuseIdxFilesThatDoNotFit) {
  write("images", idx({2, 1, 3}, "abcdef"));
  for (const std::string& bad :
       {idx({2, 1, 3}, "abcde"), idx({2}, "ab"), idx({0, 1, 3}, ""), idx({1, 1, 1}, "abcd", 0x0D),
        idx({4'000'000'000, 999, 999}, "a"), std::string("<html>"), std::string()}) {
    write("bad", bad);
    EXPECT_THAT(failure_of([] { Samples::read_idx("bad"); }), fails_with(ErrorKind::input, "bad"));
  }
  write("labels", idx({3}, {0, 1, 2}));
  EXPECT_THAT(failure_of([] { Samples::read_idx("images", "labels"); }),
              fails_with(ErrorKind::input, "labels"));
}

TEST_F(CoreSamples, ComeFromOpaquePngFilesOfOneShape) {
  write("rgb.png", png_row(1, 2, "abc"));
  write("opaque.png", png_row(1, 6, "def\xFF"));
  const Samples samples = Samples::read_png({"rgb.png", "opaque.png"});
  EXPECT_EQ(samples.shape, (ImageShape{3, 1, 1}));
  EXPECT_THAT(samples.pixels, ElementsAre('a', 'b', 'c', 'd', 'e', 'f'));
  for (const std::string& bad : {png_row(3, 0, "abc"), png_row(1, 6, "defg"),
                                 png_row(1, 2, "abc").substr(0, 44), std::string("GIF89a")}) {
    write("bad.png", bad);
    EXPECT_THAT(failure_of([] {
                  Samples::read_png({"rgb.png", "bad.png"});
                }),
                fails_with(ErrorKind::input, "bad.png"));
  }
}

TEST_F(CoreSamples, AreEachInOneBatchWithTheirLabel) {
  Samples samples{{1, 1, 1}, std::vector<std::uint8_t>(10), std::vector<int>(10)};
  std::iota(samples.pixels.begin(), samples.pixels.end(), 0);
  std::iota(samples.labels.begin(), samples.labels.end(), 0);
  std::vector<int> order;
  std::vector<std::size_t> sizes;
  for (const Samples& batch : samples.batches(4)) {
    EXPECT_THAT(batch.pixels, testing::ElementsAreArray(batch.labels));
    order.insert(order.end(), batch.labels.begin(), batch.labels.end());
    sizes.push_back(batch.size());
  }
  EXPECT_THAT(sizes, ElementsAre(4, 4, 2));
  EXPECT_THAT(order, testing::UnorderedElementsAreArray(samples.labels));
  EXPECT_NE(samples.batches(10, 1)[0].labels, order);
}

}  // namespace
}  // namespace convlet::test
