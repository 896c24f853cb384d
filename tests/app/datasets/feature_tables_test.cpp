// Tables of features, and telling the objective from the labels.
#include <fmt/ranges.h>

#include "app/api/access.h"
#include "app/tasks/regression/regression.h"
#include "convlet/convlet.h"
#include "tests/support/layouts.h"
#include "tests/support/numbers.h"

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
    EXPECT_THAT(inputs(data), testing::Pointwise(testing::NanSensitiveFloatEq(),
                                                 std::vector<float>{1200.5, 0, 0, 1, 80, 0, 1, 0,
                                                                    NAN, 1, 0, 1, 40, 0, 1, 0}))
        << text;
    EXPECT_THAT(warnings, mentions("1 missing cell")) << text;
  }
}

TEST_F(FeatureTables, WhatCannotHelpIsLeftOutAndNamed) {
  std::string text = "Id,name,land,sold,price\n";
  for (int i = 0; i < 30; ++i)
    text += fmt::format("{0},person {0},DE,1970-01-{1:02} 12:00,{0}.5\n", i, i + 1);
  const Dataset data = open(text + "30,x,DE,1970-01-01,\n");
  EXPECT_EQ(inputs(data)[14], 2.5);  // a date has seven inputs
  EXPECT_THAT(warnings,
              mentions("'Id' is left out for being an id", "'name' is left out for being text",
                       "'land' is left out", "1 row of"));
}

TEST_F(FeatureTables, DatesAreReadAsPeopleWriteThem) {
  for (const char* dates :
       {"1970-02-01T18:00;1970/01/13", "2/1/1970 6:00 PM;1/13/70", "01/02/1970 18:00;13/01/1970",
        "1.2.1970 18:00;13.01.1970", "Feb 1, 1970 18:00;13-Jan-1970"}) {
    const std::string both = dates;
    const std::size_t cut = both.find(';');
    const std::vector<float> found = inputs(
        open(fmt::format("sold;price\n{};1.5\n{};2\n", both.substr(0, cut), both.substr(cut + 1))));
    EXPECT_EQ(found.at(0), 31.75) << dates;
    EXPECT_NEAR(found.at(5), -1, 1e-6) << dates;  // the sine of the time of day
    EXPECT_EQ(found.at(7), 12) << dates;
  }
}

TEST_F(FeatureTables, ASlipIsPulledInAndARowOfSumsIsLeftOut) {
  std::string text = "area,price\n";
  for (int i = 0; i < 30; ++i) text += fmt::format("{},{}.5\n", i == 7 ? 99999 : i % 11, i);
  const std::vector<float> found = inputs(open(text + "Total,450\n"));
  EXPECT_EQ(found.size(), 30);
  EXPECT_EQ(found[7], 40);
  EXPECT_THAT(warnings, mentions("line 9: '99999'", "line 32", "totals"));
}

TEST_F(FeatureTables, WithNoHeaderTheColumnsGoByTheirPlaces) {
  const Model model =
      Model::create("", open("1.5,7,0.1,5\n2.5,7,0.2,9\n3.5,7,0.4,2\n", {.target = {"1"}}));
  write("whole.csv", "0,7,0.2,9\n");
  write("inputs.csv", "7,0.2,9\n");
  const auto both = model.predict_files({"whole.csv", "inputs.csv"}).predictions;
  EXPECT_EQ(both.at(0).estimates[0].mean, both.at(1).estimates[0].mean);
  write("few.csv", "0.2,9\n");
  EXPECT_THAT(error_of([&] { model.predict_files({"few.csv"}); }), mentions("2 columns", "had 4"));
}

TEST_F(FeatureTables, NumberedRowsAreNotAboutNumberedImages) {
  write_dots("d", {"pictures/1.png", "pictures/2.png"});
  EXPECT_EQ(open("Id,area,rooms,price\n1,50,2,1.5\n2,70,3,2.5\n").table().inputs.size(), 2);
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
  EXPECT_TRUE(std::isfinite(mean_of("a,b,colour\n0.5,,green\n")));
  EXPECT_THAT(warnings, mentions("'green'", "1 missing cell", "line 2"));
  EXPECT_THAT(error_of([&] { mean_of("a,colour\n1,red\n"); }),
              mentions("new.csv lacks the column 'b'"));
}

TEST_F(FeatureTables, ACompetitionsTestTableHasNoTarget) {
  write("k/train.csv", only_columns(numbers_csv(40), 4, 4));
  write("k/test.csv", only_columns(numbers_csv(7), 9, 9));
  write("k/sample_submission.csv", "id,y\n0,0\n");
  const Dataset data = Dataset::open("k", {.target = {"y"}});
  EXPECT_EQ(data.size(Split::train), 40);
  const Model model = Model::create("", data);
  EXPECT_EQ(model.predict_files({"k"}).predictions.at(6).id, "6");
  DatasetOptions reading = model.data_options();
  reading.target = {"b"};
  EXPECT_THAT(error_of([&] { Dataset::open("k", reading); }),
              mentions("'b'", "one of the model's inputs"));
}

TEST_F(FeatureTables, FaultsNameTheirPlaceAndTheFix) {
  EXPECT_THAT(targets("a,a,y\n1,2,0.5\n2,1,1.5\n", {.target = {"y"}}),
              mentions("two columns headed 'a'"));
  EXPECT_THAT(targets("area,price\n1,2.5\n2,3.5\n"), mentions("target", "'area' and 'price'"));
  EXPECT_THAT(targets("area,price\n1,2.5\n2,3.5\n", {.target = {"cost"}}),
              mentions("no column 'cost'", "'price'"));
  EXPECT_THAT(targets("area,price\n1,2.5\n2,3,5,6\n3,1\n", {.target = {"price"}}),
              mentions("line 3", "4 cells"));
  EXPECT_THAT(targets("area,price\n1,2.5\n2,lots\n",
                      {.objective = ObjectiveKind::regression, .target = {"price"}}),
              mentions("line 3", "'lots'"));
}

TEST_F(FeatureTables, WholeNumbersThatMayBeAQuantityOrClassesAreRefused) {
  const auto table_of = [](const std::string& header, int values, int step) {
    std::string text = "area," + header + "\n";
    for (int i = 0; i < 200; ++i) text += fmt::format("{},{}\n", i % 7, i % values * step);
    return text;
  };
  EXPECT_EQ(open(table_of("price", 6, 1)).classes().size(), 6);
  EXPECT_EQ(open(table_of("label", 60, 1), {.target = {"label"}}).classes().size(), 60);
  EXPECT_THAT(targets(table_of("rings", 60, 1), {.target = {"rings"}}),
              mentions("objective=regression", "objective=classification"));
  EXPECT_EQ(open(table_of("price", 60, 500)).objective(), ObjectiveKind::regression);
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

TEST_F(FeatureTables, ScalesAndMissingNumbersComeFromTheTrainingRowsAlone) {
  const std::vector<float> x{1, 10, NAN, 20, 3, 30, 2, 20}, y{1.5, 2, 3, 4};
  const std::vector<float> held_out{500, NAN, 700, 9};
  const auto trained = [&](std::size_t held_out_rows) {
    std::vector<float> all_x = x, all_y = y;
    all_x.insert(all_x.end(), held_out.begin(), held_out.end());
    all_y.insert(all_y.end(), {90, 80});
    const Dataset data = Dataset::from_memory(
        {.train = {{all_x.data(), PixelType::float32, 6, {2, 1, 1}}, {}, all_y}});
    Model model = Model::create("", data);
    train(model, data, {.epochs = 1, .validation_split = held_out_rows / 6.0});
    std::set<std::size_t> training{0, 1, 2, 3, 4, 5};
    for (const Prediction& row : model.predict(data, {.split = Split::validation}).predictions)
      training.erase(row.input.at(row.input.size() - 2) - '0');  // as in "the data in memory[4]"
    ASSERT_LT(training.size(), 6);
    double sum = 0, count = 0, target_sum = 0;
    for (const std::size_t index : training) {
      target_sum += all_y[index];
      if (!std::isnan(all_x[2 * index])) sum += all_x[2 * index], ++count;
    }
    EXPECT_FLOAT_EQ(state_of(model).normalization.mean[0], sum / count);
    EXPECT_FLOAT_EQ(target_scale(state_of(model)).mean[0], target_sum / training.size());
    const std::vector<float> rows{NAN, 15, static_cast<float>(sum / count), 15};
    const auto both = Predictor(model)
                          .predict(ImageView{rows.data(), PixelType::float32, 2, {2, 1, 1}})
                          .predictions;
    EXPECT_FLOAT_EQ(both[0].estimates[0].mean, both[1].estimates[0].mean);
  };
  for (const std::size_t held_out_rows : {2, 3}) trained(held_out_rows);
}

}  // namespace
}  // namespace convlet::test
