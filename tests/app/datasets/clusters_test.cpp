// Finding groups and duplicates, and keeping them on one side of every split.
#include <map>
#include <numeric>
#include <set>

#include "app/datasets/key_set.h"
#include "app/datasets/pseudonyms.h"
#include "app/datasets/sample_index.h"
#include "app/datasets/split.h"
#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/simulated.h"

namespace convlet::test {
namespace {

class Clusters : public InFolder {
 protected:
  /// For each training sample, the first of its cluster.
  static std::vector<int> clusters_of(const Dataset& data) {
    SampleIndex index(data.impl());
    const Selection all = index.labelled(Split::train);
    std::vector<int> firsts;
    firsts.reserve(all.size());
    for (const int sample : all.indices) firsts.push_back(all.cluster_of(sample));
    return firsts;
  }
  static std::size_t count_clusters(const Dataset& data) {
    const std::vector<int> firsts = clusters_of(data);
    return std::set(firsts.begin(), firsts.end()).size();
  }
  /// 40 houses, with one more column whose cells are made from a number from 0 to 9.
  static Dataset with_column(const std::string& header, const std::string& cell,
                             DatasetOptions options = {}) {
    std::vector<std::string> rows = houses(40);
    for (int i = 0; i < 40; ++i) rows[i] += "," + fmt::format(fmt::runtime(cell), i % 10);
    write_table("t.csv", rows, house_columns + ("," + header));
    options.target = {"price"};
    return Dataset::open("t.csv", options);
  }
};

TEST_F(Clusters, NoHoldOutFoldOrHalfDividesOne) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    RandomStream random(seed, RandomStream::Purpose::weights, 0);
    LabelledImages split;
    std::vector<int> firsts;
    Selection all{&split};
    for (int i = 0; i < 300; ++i) {
      split.labels.push_back(static_cast<int>(3 * random.uniform()));
      firsts.push_back(random.uniform() < 0.4 || i == 0
                           ? i
                           : firsts[static_cast<std::size_t>(i * random.uniform())]);
      all.indices.push_back(i);
    }
    all.clusters = std::make_shared<const std::vector<int>>(firsts);
    const auto expect_whole = [&](const std::vector<Selection>& parts) {
      std::map<int, std::size_t> part_of;
      std::vector<int> samples;
      for (std::size_t part = 0; part < parts.size(); ++part) {
        EXPECT_GE(parts[part].size(), 20) << seed;
        for (const int sample : parts[part].indices) {
          ASSERT_EQ(part_of.try_emplace(firsts[sample], part).first->second, part) << seed;
          samples.push_back(sample);
        }
      }
      std::ranges::sort(samples);
      EXPECT_EQ(samples, all.indices);
    };

    const auto [training, validation] = hold_out(all, 0.2, seed);
    expect_whole({training, validation});
    EXPECT_THAT(validation.size(), testing::AllOf(testing::Ge(50), testing::Le(150)));
    expect_whole(cut_into_folds(all, 4, seed));
    Selection shuffled = all;
    const auto middle = shuffle_into_halves(shuffled, seed);
    const std::vector<int>& order = shuffled.indices;
    expect_whole({all.with({order.begin(), order.begin() + middle}),
                  all.with({order.begin() + middle, order.end()})});
  }
}

TEST_F(Clusters, CountAsKishsEffectiveSampleSize) {
  const ClusterSizes sizes(
      {nullptr,
       {0, 1, 2, 3, 4, 5},
       std::make_shared<const std::vector<int>>(std::vector{0, 0, 0, 0, 4, 5})});
  EXPECT_EQ(sizes.count, 3);
  EXPECT_DOUBLE_EQ(sizes.effective_count, 36.0 / 18);
}

TEST_F(Clusters, JoinCopiesOfAnImageInAnotherSizeFormatOrBrightness) {
  for (int i = 0; i < 40; ++i) {
    Picture picture = noise_image(i, {3, 12, 12});
    convert(picture, {3, 48, 48}, Resize::stretch);
    const std::string name = fmt::format("d/{}/{}", i % 2, i);
    write(name + ".png", encode_png(picture));
    if (i >= 4) continue;
    if (i == 1) convert(picture, {3, 96, 96}, Resize::stretch);
    for (std::uint8_t& pixel : picture.pixels) pixel = i == 2 ? pixel * 3 / 4 : pixel;
    write(name + (i == 3 ? " copy.jpg" : " copy.png"),
          i == 3 ? encode_jpeg(picture) : encode_png(picture));
  }
  const Dataset data = Dataset::open("d", {.shape = ImageShape{3, 48, 48}});
  EXPECT_EQ(data.size(Split::train), 44);
  EXPECT_EQ(count_clusters(data), 40);
}

TEST_F(Clusters, LeavePhotosAloneThatShareOnlyAnOutline) {
  for (int i = 0; i < 16; ++i) {
    Picture picture = noise_image(i, {3, 16, 16});
    convert(picture, {3, 96, 96}, Resize::stretch);
    for (int place = 0; std::uint8_t & pixel : picture.pixels) {  // a disc on black, like a retina
      const int x = place / 3 % 96 - 48, y = place / 3 / 96 - 48;
      pixel = x * x + y * y < 44 * 44 ? 190 - 50 * (place % 3) + pixel / 10 : 0;
      ++place;
    }
    const std::string name = fmt::format("d/{}/{}", i % 2, i);
    write(name + ".png", encode_png(picture));
    if (i == 0) write(name + " copy.jpg", encode_jpeg(picture));
  }
  const Dataset data = Dataset::open("d", {.shape = ImageShape{3, 96, 96}});
  EXPECT_EQ(data.size(Split::train), 17);
  EXPECT_EQ(count_clusters(data), 16);
}

TEST_F(Clusters, LeaveEachHandwrittenDigitAlone) {
  EXPECT_EQ(count_clusters(Dataset::open("digits")), 4000);
}

TEST_F(Clusters, JoinRowsThatAreEqualOrRoundedAndNoOthers) {
  std::vector<std::string> rows = houses(100);
  rows.push_back(rows[7]);
  rows.insert(rows.end(), {"0.1234,-0.5678,0.9012,0.3456,-0.7891,0.2468,1",
                           "0.123,-0.568,0.901,0.346,-0.789,0.247,1",
                           "0.1234,-0.5678,0.9012,0.3456,-0.7891,0.6,1"});
  write_table("t.csv", rows);
  const Dataset data = Dataset::open("t.csv", {.target = {"price"}});
  EXPECT_THAT(std::span<const int>(clusters_of(data)).subspan(99),
              testing::ElementsAre(99, 7, 101, 101, 103));
  EXPECT_EQ(count_clusters(data), 102);
}

TEST_F(Clusters, DoNotJoinRowsThatAreEqualByChance) {
  std::vector<std::string> rows;
  rows.reserve(300);
  for (int i = 0; i < 300; ++i) rows.push_back(fmt::format("{},{},{}", i % 2, i % 3, i % 5 / 3));
  write_table("t.csv", rows, "smokes,age_band,label");
  EXPECT_EQ(count_clusters(Dataset::open("t.csv")), 300);
}

TEST_F(Clusters, FollowAColumnThatNamesAPersonOrARecordingWhichIsThenNoInput) {
  for (const auto& [header, cell] : {std::pair{"patient_id", "P{}"},
                                     {"PatientID", "{}"},
                                     {"Subject", "{}"},
                                     {"anon_patient_id", "P{}"},
                                     {"Patient ref.", "P{}"},
                                     {"video_file", "{}.mp4"},
                                     {"lesion_id", "HAM_000{}"},
                                     {"video", "clip {}"},
                                     {"contact", "person{}@clinic.example"}}) {
    const Dataset data = with_column(header, cell);
    EXPECT_EQ(count_clusters(data), 10) << header;
    EXPECT_EQ(data.shape().channels, 6) << header;
    EXPECT_THAT(data.description(), mentions(header));
  }
  for (const char* header :
       {"town", "patient_age", "video_length", "patient_zip_code", "patient_code_status"})
    EXPECT_EQ(count_clusters(with_column(header, "{}")), 40) << header;
}

TEST_F(Clusters, FollowThePersonOrElseTheRecording) {
  std::vector<std::string> rows = houses(40);
  for (int i = 0; i < 40; ++i)
    rows[i] += fmt::format(",V{},{}", i / 2, i < 32 ? fmt::format("S{}", i / 8) : "");
  write_table("t.csv", rows, house_columns + std::string(",video_id,student_id"));
  EXPECT_EQ(count_clusters(Dataset::open("t.csv", {.target = {"price"}})), 4 + 4);
}

TEST_F(Clusters, FollowTheColumnThatIsNamedOrNone) {
  const Dataset named = with_column("town", "T{}", {.group = "town"});
  EXPECT_EQ(count_clusters(named), 10);
  EXPECT_EQ(named.shape().channels, 6);
  const Dataset none = with_column("subject", "S{}", {.group = "none"});
  EXPECT_EQ(count_clusters(none), 40);
  EXPECT_EQ(none.shape().channels, 16);
  EXPECT_EQ(with_column("contact", "p{}@clinic.example", {.group = "none"}).shape().channels, 6);
  EXPECT_THAT(failure_of([] { with_column("town", "T{}", {.group = "city"}); }),
              fails_for_option("group", "t.csv", "city"));
}

TEST_F(Clusters, FollowTheFirstCaptureInAFilesName) {
  for (int i = 0; i < 12; ++i)
    write(fmt::format("d/{}/case{}_slice{}.png", i % 2, i / 4, i), encode_png(noise_image(i)));
  const auto open = [](const char* pattern) {
    return Dataset::open("d", {.group_pattern = pattern});
  };
  EXPECT_EQ(count_clusters(open("case([0-9]+)_")), 3);
  EXPECT_THAT(failure_of([&] { open("case[0-9]+"); }),
              fails_for_option("group_pattern", "case[0-9]+"));
  EXPECT_THAT(failure_of([&] { open("case(["); }), fails_for_option("group_pattern", "case(["));
  EXPECT_THAT(failure_of([&] { open("(case0)"); }),
              fails_for_option("group_pattern", "(case0)", "case1_"));
}

TEST(Pseudonyms, HashAsSipHashsPublishedExampleDoes) {
  std::string message(15, 0);
  std::iota(message.begin(), message.end(), 0);
  EXPECT_EQ(sip_hash({0x0706050403020100, 0x0F0E0D0C0B0A0908}, message), 0xA129CA6149BE45E5);
}

TEST(KeySets, AreStoredCompactlyAndReadBackWhole) {
  std::vector<std::uint64_t> keys;
  keys.reserve(10'000);
  for (int i = 0; i < 10'000; ++i)
    keys.push_back(hash_of_inputs(noise_image(i, {1, 4, 4}).pixels, DType::u8));
  const std::string text = KeySet({keys.begin(), keys.begin() + 5000}).to_text();
  EXPECT_LT(text.size(), 7 * 5000);
  const KeySet stored = KeySet::from_text(text);
  for (int i = 0; i < 10'000; ++i) ASSERT_EQ(stored.contains(keys[i]), i < 5000);
  EXPECT_THROW(KeySet::from_text("////////////////"), std::invalid_argument);
}

}  // namespace
}  // namespace convlet::test
