#include "app/formats/csv.h"

#include "tests/support/files.h"

namespace convlet::test {
namespace {

using Separators = InFolder;

TEST_F(Separators, ADecimalCommaIsNotOne) {
  struct Case {
    const char* header;
    const char* row;
    char separator;
  };
  for (const auto& [header, row, separator] : std::initializer_list<Case>{
           {"area;district;city;price\n", "31,83;A;Y;3184,13\n", ';'},
           {"sep=;\narea;district;city;price\n", "1.031,8;A;Y;-12 977,48\n", ';'},
           {"", "31,83;A;Y;3184,13\n", ';'},
           {"", "31,83\tA\tY\t3184,13\n", '\t'},
           {"a;b;c;d;e\n", "31,83;A;Berlin, Mitte;Y;1,5\n", ';'},
           {"a,b,c,tags\n", "5.1,3.5,1.4,1;2;3\n", ','},
           {"", "5.1,3.5,1.4,cat;dog\n", ','},
           {"", "31,83,3184,13\n", ','}}) {
    std::string text = header;
    for (int i = 0; i < 40; ++i) text += row;
    write("t.csv", text);
    EXPECT_EQ(Csv::find_separator("t.csv"), separator) << row;
  }
}

}  // namespace
}  // namespace convlet::test
