// Tables of features, and telling the objective from the labels.
#include <fmt/ranges.h>

#include "convlet/convlet.h"
#include "tests/layouts.h"
#include "tests/numbers.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;

class FeatureTables : public Layout {
 protected:
  Dataset open(const std::string& text, DatasetOptions options = {.target = {"price"}}) {
    write("d/t.csv", text);
    warnings.clear();
    options.on_warning = [&](const std::string& line) { warnings += line + "\n"; };
    return Dataset::open("d/t.csv", options);
  }
  static std::vector<float> inputs(const Dataset& data) {
    const Tensor rows = data.images(Split::train, 0, data.size(Split::train));
    return {rows.values().begin(), rows.values().end()};
  }
  /// The objective, the names and the values.
  std::string targets(const std::string& text, const DatasetOptions& options = {}) {
    std::string found;
    const std::string error = error_of([&] {
      const Dataset data = open(text, options);
      const Tensor values = data.targets(Split::train);
      found = fmt::format("{} {} {:g}", to_string(data.objective()),
                          fmt::join(data.target_names(), "/"), fmt::join(values.values(), " "));
    });
    return found.empty() ? error : found;
  }
};

TEST_F(FeatureTables, AreReadHoweverTheyWereSaved) {
  for (const char* text : {
           "area,town,price\n1200.5,Ulm,2500.5\n80,Bonn,900\n,Ulm,70\n40,Bonn,1000\n",
           "\xEF\xBB\xBFsep=;\r\nArea;Town;PRICE\r\n1.200,5;Ulm;2.500,50 €\r\n80;Bonn;900 "
           "€\r\n;ULM;70 €\r\n40; Bonn ;1.000 €\r\n;;\r\n",
           "Houses\n\n,area,town,price\n0,\"1,200.5\",Ulm,\"$2,500.50\"\n1,80,Bonn,$900\n2,NA,Ulm,$"
           "70\n3,40,Bonn,\"$1,000\"\n",
           "price\tarea\ttown\tHouseId\n2500.5\t1200.5\tUlm\t7\n900\t80\tBonn\t3\n?"
           "\t1\tUlm\t8\n70\tn/a\tUlm\t9\n1e3\t40\tBonn\t4\n",
           "\"area\",\"town\",\"price\"\n\"1\",1200.5,\"Ulm\",2500.5\n\"2\",80,\"Bonn\",900\n\"3\","
           "NA,\"Ulm\",70\n\"4\",40,\"Bonn\",1000\n",
       }) {
    const Dataset data = open(text);
    const Tensor prices = data.targets(Split::train);
    EXPECT_THAT(prices.values(), ElementsAre(2500.5, 900, 70, 1000)) << text;
    EXPECT_THAT(inputs(data),
                testing::Pointwise(testing::FloatEq(),
                                   std::vector<float>{1200.5, 0, 0, 1, 80, 0, 1, 0, 1320.5F / 3, 1,
                                                      0, 1, 40, 0, 1, 0}))
        << text;
    EXPECT_THAT(warnings, mentions("1 missing cell")) << text;
  }
}

TEST_F(FeatureTables, WhatCannotHelpIsLeftOutAndNamed) {
  std::string text = "Id,name,land,sold,price\n";
  for (int i = 0; i < 30; ++i)
    text += fmt::format("{0},person {0},DE,1970-01-{1:02} 12:00,{0}.5\n", i, i + 1);
  const Dataset data = open(text + "30,x,DE,1970-01-01,\n");
  EXPECT_EQ(inputs(data)[2], 2.5);
  EXPECT_THAT(warnings,
              mentions("'Id' is left out for being an id", "'name' is left out for being text",
                       "'land' is left out", "1 row of"));
}

TEST_F(FeatureTables, AModelFindsItsColumnsByName) {
  const Model made =
      Model::create("", open(only_columns(numbers_csv(40), 4, 4), {.target = {"y"}}));
  const Model model = Model::from_bytes(made.to_bytes());
  const auto mean_of = [&](const std::string& text) {
    write("new.csv", text);
    warnings.clear();
    return model
        .predict_files({"new.csv"},
                       {.on_warning = [&](const std::string& line) { warnings += line; }})
        .predictions.at(0)
        .estimates[0]
        .mean;
  };
  EXPECT_EQ(mean_of("a,b,colour\n0.5,-1,red\n"), mean_of("Colour;spare;B;y;A\nRED;x;-1;3;0,5\n"));
  EXPECT_TRUE(std::isfinite(mean_of("a,b,colour\n0.5,much,green\n")));
  EXPECT_THAT(warnings, mentions("'green'", "'much'", "line 2"));
  EXPECT_THAT(error_of([&] { mean_of("a,colour\n1,red\n"); }),
              mentions("new.csv lacks the column 'b'"));
}

TEST_F(FeatureTables, ACompetitionsTestTableHasNoTarget) {
  write("k/train.csv", only_columns(numbers_csv(40), 4, 4));
  write("k/test.csv", only_columns(numbers_csv(7), 9, 9));
  write("k/sample_submission.csv", "id,y\n0,0\n");
  const Dataset data = Dataset::open("k", {.target = {"y"}});
  EXPECT_EQ(data.size(Split::train), 40);
  EXPECT_EQ(Model::create("", data).predict_files({"k"}).predictions.size(), 7);
}

TEST_F(FeatureTables, FaultsNameTheirPlaceAndTheFix) {
  EXPECT_THAT(targets("area,price\n1,2.5\n2,3.5\n"), mentions("target", "'area' and 'price'"));
  EXPECT_THAT(targets("area,price\n1,2.5\n2,3.5\n", {.target = {"cost"}}),
              mentions("no column 'cost'", "'price'"));
  EXPECT_THAT(targets("area,price\n1,2.5\n2,3,5,6\n3,1\n", {.target = {"price"}}),
              mentions("line 3", "4 cells"));
  EXPECT_THAT(targets("area,price\n1,2.5\n2,lots\n",
                      {.objective = ObjectiveKind::regression, .target = {"price"}}),
              mentions("row 2", "'lots'"));
}

TEST_F(FeatureTables, WholeNumbersAreClassesUnlessTheyLieAsPricesDo) {
  std::string close = "area,price\n", apart = close;
  for (int i = 0; i < 200; ++i) {
    close += fmt::format("{},{}\n", i % 7, i % 60);
    apart += fmt::format("{},{}\n", i % 7, i % 60 * 500);
  }
  EXPECT_EQ(open(close).classes().size(), 60);
  EXPECT_THAT(warnings, mentions("objective=regression"));
  EXPECT_EQ(open(apart).objective(), ObjectiveKind::regression);
  EXPECT_THAT(warnings, mentions("objective=classification"));
}

TEST_F(FeatureTables, ImagesGetLabelsAndNumbersFromTheirTable) {
  write_dots("d", {"a.png", "b.png", "c.png"});
  for (const char* text :
       {"file,cat,dog\na,1,1\nb,0,0\nc,1,1\n", "file,tags\na,cat dog\nb,\nc,Dog  cat\n",
        "file,tags\na,cat|dog\nb,\nc,dog; cat\n",
        "file,tags\na,\"['cat', 'dog']\"\nb,[]\nc,\"['dog', 'cat']\"\n"})
    EXPECT_EQ(targets(text), "multi-label cat/dog 1 1 0 0 1 1") << text;
  EXPECT_EQ(targets("file,label\na,x y\nb,y\nc,\n", {.objective = ObjectiveKind::multi_label}),
            "multi-label x/y 1 1 0 1 0 0");
  EXPECT_EQ(targets("file,x,y,note\na,1,2,p\nb,3,4,q\nc,5,6,r\n", {.target = {"y", "x"}}),
            "regression y/x 2 1 4 3 6 5");
  EXPECT_EQ(targets("file,age\na,30\nb,41\nc,30\n", {.objective = ObjectiveKind::regression}),
            "regression age 30 41 30");

  write_dots("ages", {"20/a.png", "35/b.png"});
  const Tensor ages =
      Dataset::open("ages", {.objective = ObjectiveKind::regression}).targets(Split::train);
  EXPECT_THAT(ages.values(), ElementsAre(20, 35));
}

TEST_F(FeatureTables, NaNInMemoryGetsTheTrainingRowsMean) {
  const auto rows = [](const std::vector<float>& x) {
    const std::vector<float> y{1.5, 2, 3};
    return Dataset::from_memory({.train = {{x.data(), PixelType::float32, 3, {2, 1, 1}}, {}, y}});
  };
  const Dataset data = rows({1, 10, NAN, 20, 3, 30});
  EXPECT_THAT(inputs(data), ElementsAre(1, 10, 2, 20, 3, 30));
  const DatasetOptions reading = Model::create("", data).data_options();
  EXPECT_THAT(inputs(rows({NAN, 0, 7, NAN, 9, 0}).read_as(reading)),
              ElementsAre(2, 0, 7, 20, 9, 0));
}

}  // namespace
}  // namespace convlet::test
