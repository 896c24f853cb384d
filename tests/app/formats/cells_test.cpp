// Numbers, dates and times as people write them.
#include "app/formats/cells.h"

#include <gmock/gmock.h>

namespace convlet::test {
namespace {

using testing::NanSensitiveDoubleEq;

TEST(Cells, ANumberHasAReadingForEachDecimalMark) {
  struct Case {
    const char* cell;
    double with_point, with_comma;
    const char* unit = "";
  };
  for (const auto& [cell, with_point, with_comma, unit] :
       std::vector<Case>{{"12", 12, 12},
                         {"-1.5e3", -1500, NAN},
                         {"+0,5", NAN, 0.5},
                         {"8,500", 8500, 8.5},
                         {"8.500", 8.5, 8500},
                         {"0.500", 0.5, NAN},
                         {"1,234.5", 1234.5, NAN},
                         {"1.234,5", NAN, 1234.5},
                         {"1 234,5", NAN, 1234.5},
                         {"1'234.5", 1234.5, NAN},
                         {"1,23,456", 123456, NAN},
                         {"1234,567", NAN, 1234.567},
                         {"(12.50)", -12.5, NAN},
                         {"12-", -12, -12},
                         {"−3", -3, -3},
                         {"-$5", -5, -5, "$"},
                         {"$(5)", -5, -5, "$"},
                         {"7,5 €", NAN, 7.5, "€"},
                         {"17.4 KM", 17.4, NAN, "km"},
                         {"2 years", 2, 2, "year"},
                         {"12%", 12, 12, "%"},
                         {"<0.5", 0.25, NAN},
                         {">= 90 mg/dL", 90, 90, "mg/dl"},
                         {"3e", 3, 3, "e"}}) {
    const Quantity found = parse_quantity(cell);
    EXPECT_THAT(found.value.first, NanSensitiveDoubleEq(with_point)) << cell;
    EXPECT_THAT(found.value.second, NanSensitiveDoubleEq(with_comma)) << cell;
    EXPECT_EQ(found.unit, unit) << cell;
  }
  for (const char* cell : {"", "-", "()", "3+", "1-2", "1/2", "12A345", "1.2.3", "1,2,3", "--3",
                           "km", "1e99", "nan", "18:05", "2024-03", "31.03.2024", "$", "1 2"})
    EXPECT_FALSE(parse_quantity(cell).value.any()) << cell;
}

TEST(Cells, ADateHasAReadingForEachOrder) {
  const auto text_of = [](double seconds) {
    return std::isnan(seconds) ? "no" : date_text(seconds);
  };
  for (const char* cell :
       {"2024-03-31 14:30:05", "2024/3/31T14:30:05Z", "31.03.2024 14:30:05",
        "Mar 31, 2024 2:30:05 PM", "31-MAR-24 15:30:05+01:00", "Sun, 31 Mar 2024 09:30:05 -0500",
        "31MAR24:14:30:05", "31/Mar/2024:14:30:05", "2024年03月31日 14:30:05 +0000 UTC",
        "31March2024 2:30:05pm"}) {
    EXPECT_EQ(text_of(parse_date(cell).first), "2024-03-31 14:30:05") << cell;
    EXPECT_FALSE(parse_date(cell).differ()) << cell;
  }
  for (const char* cell : {"1994-07", "07/1994", "July 1994"})
    EXPECT_EQ(text_of(parse_date(cell).first), "1994-07-01 00:00:00") << cell;
  EXPECT_EQ(text_of(parse_date("1/2/24").first), "2024-01-02 00:00:00");
  EXPECT_EQ(text_of(parse_date("1/2/24").second), "2024-02-01 00:00:00");
  EXPECT_TRUE(parse_date("13/2/2024").only_second());
  for (const char* cell :
       {"", "2023-02-29", "1994-95", "1.2.10", "marble 3 2020", "2024-03-31 25:00", "18:05"})
    EXPECT_FALSE(parse_date(cell).any()) << cell;
  EXPECT_EQ(parse_time("18:05"), 18 * 3600 + 300);
  EXPECT_EQ(parse_time("12:00:01.5 AM"), 1.5);
  for (const char* cell : {"", "18", "24:10", "3:2:1:0", "16:9 wide screen"})
    EXPECT_FALSE(parse_time(cell)) << cell;
}

}  // namespace
}  // namespace convlet::test
