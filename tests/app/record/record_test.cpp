#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "app/record/output_formats.h"

namespace convlet::test {
namespace {

TEST(ResultRecord, IsWrittenAsAJsonLibraryWouldWriteIt) {
  const convlet::Record record =
      convlet::Record({{"count", 3},
                       {"share", 1.0},
                       {"text", "a \"b\"\n\xFF"},
                       {"absent", std::optional<int>()},
                       {"unknown", NAN},
                       {"empty", convlet::Record({{"absent", FieldValue()}})},
                       {"lists", ValueList{{ValueList(), std::pair(0.25, 0.5), true}}}})
          .add_python({{"only_in_python", 1}});
  const auto expected = nlohmann::ordered_json::parse(R"({"count": 3, "share": 1.0,
      "text": "a \"b\"\n\uFFFD", "unknown": null, "empty": {}, "lists": [[], [0.25, 0.5], true]})");
  EXPECT_EQ(json_text(record), expected.dump(2));
}

TEST(ResultRecord, ALargeMatrixIsWrittenInParts) {
  constexpr std::size_t side = 400;
  const CountMatrix matrix{side, side, [](std::size_t row) {
                             return std::vector(side, static_cast<std::int64_t>(row));
                           }};
  std::string text;
  const std::string rest = json_text(matrix, 0, [&](std::string_view part) {
    EXPECT_LT(part.size(), 70'000);
    text += part;
  });
  EXPECT_LT(rest.size(), 70'000);
  EXPECT_EQ(nlohmann::json::parse(text + rest).at(side - 1), std::vector(side, side - 1));
}

TEST(ResultRecord, ATableHasAColumnForEachFieldWithATitle) {
  const auto row = [](const char* name, double r2) {
    return convlet::Record({{"name", name, "name", name}, {"hidden", 7}, Metric{"r2", "R²", r2}});
  };
  EXPECT_EQ(table_of({row("Köln", 0.5), row("x", -12).add({Metric{"n", "share", 1, true}})}),
            "name      R²    share\n"
            "Köln  0.5000\n"
            "x     -12.00  100.00%\n");
}

}  // namespace
}  // namespace convlet::test
