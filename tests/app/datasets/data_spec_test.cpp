// Data is detected once, and later data is read by that spec.
#include <nlohmann/json.hpp>

#include "app/datasets/spec_file.h"
#include "app/model_file/migrations.h"
#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/layouts.h"
#include "tests/support/numbers.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

using Strings = std::vector<std::string>;
using testing::ElementsAre;

class DataSpecs : public Layout {
 protected:
  /// A table with these cells under 'x', and a target.
  static void write_column(const std::string& path, const Strings& cells, char separator = ',') {
    std::string text = fmt::format("x{}y\n", separator);
    for (int i = 0; const std::string& cell : cells)
      text += fmt::format("\"{}\"{}{}\n", cell, separator, ++i);
    write(path, text);
  }
  static Dataset open(const std::string& path) {
    return Dataset::open(path, {.objective = ObjectiveKind::regression});
  }
  static std::vector<float> inputs(const Dataset& data) {
    const Tensor rows = data.images(Split::train, 0, data.size(Split::train));
    return {rows.values().begin(), rows.values().end()};
  }
  static ColumnSpec detected(const Strings& cells) {
    write_column("t.csv", cells);
    return open("t.csv").table().inputs.at(0);
  }
  /// The first input of each later row, for a model of the training cells. Or else the error.
  static std::string later(const Strings& training, const Strings& cells, char separator = ',') {
    write_column("t.csv", training);
    write_column("later.csv", cells, separator);
    const Model model = Model::from_bytes(Model::create("", open("t.csv")).to_bytes());
    std::string found;
    const std::string error = error_of([&] {
      const Dataset data = Dataset::open("later.csv", model.data_options());
      for (std::size_t i = 0; i < cells.size(); ++i)
        found += fmt::format("{}{}", i > 0 ? " " : "", data.images(Split::train, i, 1).values()[0]);
    });
    return found.empty() ? error : found;
  }
  static Dataset edited(const Dataset& data, const std::function<void(nlohmann::json&)>& edit) {
    data.spec().save("spec.json");
    nlohmann::json spec = nlohmann::json::parse(read("spec.json"));
    edit(spec);
    write("spec.json", spec.dump());
    return Dataset::open("spec.json");
  }
};

TEST_F(DataSpecs, AColumnsTypeIsDetectedFromItsOwnCells) {
  EXPECT_EQ(detected({"17.4 km", "9 km", "12"}).unit, "km");
  EXPECT_EQ(detected({"8,500", "1,25"}).decimal_mark, ',');
  EXPECT_EQ(detected({"18:05", "7:30"}).type, ColumnType::time);
  EXPECT_EQ(detected({"1994-07", "1995-01"}).type, ColumnType::date);
  EXPECT_EQ(detected({"1/2/2024", "13/2/2024"}).date_order, DateOrder::day_first);
  EXPECT_EQ(detected({"1/1/2024", "1/2/2024", "1/3/2024"}).date_order, DateOrder::day_first);
  EXPECT_THAT(detected({"<5", "5", ">5", "<5", "5", ">5"}).categories,
              ElementsAre("5", "<5", ">5"));
  EXPECT_THAT(detected({"None", "", "a", "None", "", "a"}).categories,
              ElementsAre("", "None", "a"));
  EXPECT_THAT(failure_of([] {
                detected({"23-11-12", "23-11-13", "23-12-01", "24-01-05"});
              }),
              fails_with(ErrorKind::input, "four digits"));
  EXPECT_THAT(detected({"?", "a", "?", "a"}).categories, ElementsAre("", "a"));

  Strings levels{"<0.5", "not done"};
  for (int i = 1; i < 20; ++i) levels.push_back(fmt::format("{}.5", i));
  EXPECT_THAT(detected(levels).missing.value_or(Strings()), ElementsAre("not done"));
  EXPECT_EQ(later(levels, {"<0.5", "Not done"}), "0.25 nan");
}

TEST_F(DataSpecs, ALaterNumberIsReadAsInTrainingOrRefused) {
  const Strings thousands{"1,000", "9,500", "2,250"}, small{"0.5", "9.25", "3"};
  EXPECT_EQ(later(thousands, {"8,500", "2000", "1 500", "$3,000.5"}), "8500 2000 1500 3000.5");
  EXPECT_EQ(later(thousands, {"8,500", "1,2"}), "8500 1.2");
  EXPECT_EQ(later(thousands, {"8.500"}, ';'), "8500");
  EXPECT_EQ(later(small, {"8,500", "0,25"}, ';'), "8.5 0.25");
  EXPECT_THAT(later(small, {"8,500"}), mentions("later.csv, line 2", "'8,500'", "8500 or 8.5"));
  EXPECT_THAT(later({"0.5", "9000"}, {"8,500"}, ';'), mentions("8500 or 8.5"));
  EXPECT_THAT(later(small, {"1", "much"}), mentions("line 3", "'much'", "column 'x'"));
  EXPECT_THAT(later(small, {"50%"}), mentions("'50%'", "plain number"));
  EXPECT_THAT(later({"3 km", "4 km"}, {"3", "4 miles"}), mentions("'4 miles'", "'km'"));
  EXPECT_THAT(later({"20%", "35%"}, {"0.279"}), mentions("'0.279'", "percentage"));
  EXPECT_THAT(later({"20%", "35%"}, {"$25"}), mentions("'$25'"));
  EXPECT_EQ(later({"0", "1"}, {"True", "no"}), "1 0");
}

TEST_F(DataSpecs, OneLaterDateNeverChangesAnother) {
  const Strings month_first{"1/13/1970", "12/1/1975"}, iso{"1970-01-13", "1975-12-01"};
  EXPECT_EQ(later(month_first, {"1/2/1970", "1970-01-03", "4 Jan 1970"}), "1 2 3");
  EXPECT_EQ(later(month_first, {"13/1/1970"}), "12");
  EXPECT_THAT(later(month_first, {"1/2/1970", "13/1/1970"}), mentions("'1/2/1970'", "'13/1/1970'"));
  EXPECT_EQ(later(iso, {"1/2/1970", "13/1/1970"}), "31 12");
  EXPECT_THAT(later(iso, {"1/2/1970"}), mentions("'1/2/1970'", "day or its month first"));
}

TEST_F(DataSpecs, ALaterCategoryMayHaveAnotherSpelling) {
  EXPECT_EQ(later({"False", "True", "False", "True"}, {"0", "1", "no", "TRUE"}), "1 0 1 0");
  EXPECT_EQ(later({"", "a", "", "a"}, {"NA", "A", "?"}), "1 0 1");
  EXPECT_THAT(later({"Köln", "a", "Köln", "a"}, {"K\xF6ln"}), mentions("later.csv", "UTF-8"));
  EXPECT_EQ(later({"None", "a", "None", "a"}, {"", "none"}), "1 1");
}

TEST_F(DataSpecs, EveryCategoryHasInputsOfItsOwn) {
  Strings towns;
  for (int i = 0; i < 3200; ++i) towns.push_back(fmt::format("town {}", i % 1600));
  towns.resize(towns.size() + 100, "capital");
  write_column("t.csv", towns);
  const Dataset data = open("t.csv");
  std::set<std::vector<float>> rows;
  for (std::size_t i = 0; i < towns.size(); ++i) {
    const Tensor row = data.images(Split::train, i, 1);
    rows.emplace(row.values().begin(), row.values().end());
  }
  EXPECT_EQ(rows.size(), 1601);
  EXPECT_LT(data.shape().channels, 1601);
}

TEST_F(DataSpecs, ALargeOffsetKeepsItsDigits) {
  write_column("t.csv", {"1700000000.25", "1700000001.5", "1700000003"});
  const Model model = Model::from_bytes(Model::create("", open("t.csv")).to_bytes());
  const auto rows = model.predict_files({"t.csv"}).predictions;
  EXPECT_NE(rows[0].estimates[0].mean, rows[1].estimates[0].mean);
  write_column("one.csv", {"1700000001.5"});
  EXPECT_FLOAT_EQ(model.predict_files({"one.csv"}).predictions[0].estimates[0].mean,
                  rows[1].estimates[0].mean);
}

TEST_F(DataSpecs, ATableThatWasOpenedAloneIsReadAgainByTheModelsSpec) {
  write_column("t.csv", {"a", "b", "c", "a", "b", "c"});
  write_column("u.csv", {"c", "b", "c", "b"});
  const Model model = Model::create("", open("t.csv"));
  EXPECT_EQ(model.predict(open("u.csv")).predictions.at(0).estimates[0].mean,
            model.predict_files({"u.csv"}).predictions.at(0).estimates[0].mean);
}

TEST_F(DataSpecs, TitlesCommentsAndUnitsChangeNothing) {
  const std::string body = "1,5,0.5\n2,7,1.5\n4,6,2.5\n8,9,3.5\n";
  write("plain.csv", "a,b,y\n" + body);
  const Dataset plain = open("plain.csv");
  const Model model = Model::create("", plain);
  for (const char* top :
       {"Houses, 2024\n\na,b,y\n", "Houses, Ulm, all\nA,B,Y\n", "# one\n# mm, mm, euro\na,b,y\n",
        "# a,b,y\n", "a,b,y\nmm,mm,euro\n", "# a, b, y\na,b,y\n"}) {
    write("other.data", top + body);
    EXPECT_EQ(inputs(Dataset::open("other.data", {.target = {"y"}})), inputs(plain)) << top;
    EXPECT_EQ(inputs(Dataset::open("other.data", model.data_options())), inputs(plain)) << top;
  }
}

TEST_F(DataSpecs, PredictAnswersEveryRowInItsOrder) {
  write(
      "t.csv",
      "id,a,split,y\n1,1,train,0.5\n2,2,test,1.5\n3,3,train,2.5\n4,5,test,\nTotal,11,train,4.5\n");
  std::string ids;
  for (const Prediction& row :
       Model::create("", open("t.csv")).predict_files({"t.csv"}).predictions)
    ids += row.id + " ";
  EXPECT_EQ(ids, "1 2 3 4 Total ");
}

TEST_F(DataSpecs, NoRowIsTakenForAHeaderOrLostToAQuote) {
  const auto answers = [](const std::string& training, const std::string& rows) {
    write("t.csv", training);
    write("later.csv", rows);
    const Model model = Model::create("", Dataset::open("t.csv", {.target = {"3"}}));
    std::size_t count = 0;
    const std::string error =
        error_of([&] { count = model.predict_files({"later.csv"}).predictions.size(); });
    return count > 0 ? std::to_string(count) : error;
  };
  const std::string words = "more,red,a\n2,red,b\nmore,blue,a\n2,blue,b\n";
  EXPECT_EQ(answers(words, words), "4");
  EXPECT_EQ(answers(words, "more,red\n"), "1");
  EXPECT_EQ(answers("1,2,0.5\n2,1,1.5\n", "1,\n2,1\n1,2\n"), "3");
  EXPECT_EQ(answers("p,c,y\n" + words, "p,c\nmore,red\n2,red\n2,blue\n2,blue\n"), "4");
  EXPECT_THAT(answers("p,c,y\n" + words, "p,c\n2,\"red\n2,red\n2,12\" wide\n"),
              mentions("line 2", "line 4", "quote"));
}

TEST_F(DataSpecs, ASpecMayListNumbersThatStandForMissingOnes) {
  write("t.csv", "x,y\n1,0.5\n-200,1.5\n3,-200\n4,2.5\n");
  const Dataset data = edited(open("t.csv"), [](nlohmann::json& spec) {
    for (nlohmann::json& column : spec["table"]["columns"]) column["missing"] = {-200};
  });
  EXPECT_THAT(inputs(data), ElementsAre(1, 0, testing::IsNan(), 1, 4, 0));
}

TEST_F(DataSpecs, AModelOfFormat3ReadsItsCellsAsItDid) {
  Metadata metadata{{"table", R"({"targets": ["y"], "id": "", "width_without_header": 0,
      "decimal_commas": false, "inputs": [
      {"name": "x", "fill": 7, "marks_missing": true, "least": 0, "most": 50},
      {"name": "on", "categories": ["no", "yes"]},
      {"name": "day", "fill": 0, "marks_missing": false, "least": null, "most": null, "date": "day first"}]})"}};
  migrate(metadata, 3, {});
  const TableSpec table =
      table_from_json(nlohmann::json::parse(metadata.at("data_spec")).at("table"), true);
  write("t.csv",
        "x,on,day,y\n12%,yes,2/1/1970 12:00:59+02:00,1\n<5,y,1/1/1970,2\n$99,NO,1/1/1970,3\n");
  const Dataset data = Dataset::open("t.csv", {.spec = {.table = table}});
  const auto first_inputs = [&](std::size_t row) {
    const Tensor values = data.images(Split::train, row, 1);
    return std::vector(values.values().begin(), values.values().begin() + 5);
  };
  EXPECT_THAT(first_inputs(0), ElementsAre(12, 0, 0, 1, 1.5));
  EXPECT_THAT(first_inputs(1), ElementsAre(7, 1, 0, 0, 0));
  EXPECT_THAT(first_inputs(2), ElementsAre(50, 0, 1, 0, 0));
}

TEST_F(DataSpecs, ASavedSpecGivesTheSameModelInEveryLayout) {
  write("table.csv", only_columns(numbers_csv(40), 4, 4));
  write_dots("folders", {"a/1.png", "a/2.png", "b/3.png"});
  write_dots("listed", {"1.png", "2.png"});
  write("listed/metadata.jsonl", R"({"file_name": "1.png", "label": 0}
{"label": 1, "file_name": "2.png", "box": {"x": 1}})");
  write("pixels.csv", "label,pix1,pix2,pix3,pix4\n1,0,1,2,255\n2,0.5,9,7,200\n");
  std::filesystem::create_directory("specs");
  for (const auto& [source, layout] : {std::pair{"table.csv", "table"},
                                       {"folders", "folders"},
                                       {"listed", "manifest"},
                                       {"pixels.csv", "pixel_table"},
                                       {"digits", "idx"}}) {
    const Dataset data = Dataset::open(source);
    EXPECT_EQ(data.spec().layout, layout);
    data.spec().save("specs/spec.json");
    const Dataset again = Dataset::open("specs/spec.json");
    EXPECT_EQ(inputs(again), inputs(data)) << source;
    EXPECT_EQ(Model::create("mlp", again).to_bytes(), Model::create("mlp", data).to_bytes())
        << source;
  }
}

TEST_F(DataSpecs, AnEditedSpecCorrectsAGuess) {
  write("t.csv",
        "Id,size,zip,gene,y\n1,\"1,500\",10,Aa,0.5\n2,\"2,250\",20,AA,1.5\n3,,10,Aa,2.5\n4,\"3,"
        "000\",20,AA,3.5\n");
  write("u.csv", "size,zip,y\n\"1,500\",10,0.5\n\"2,250\",20,1.5\n");
  const Dataset data = edited(open("t.csv"), [](nlohmann::json& spec) {
    for (nlohmann::json& column : spec["table"]["columns"]) {
      if (column["name"] == "Id") column["type"] = "number";
      if (column["name"] == "size") column.update({{"decimal_mark", ","}, {"fill", 0}});
      if (column["name"] == "zip") column["type"] = "ignored";
      if (column["name"] == "gene") column["categories"] = {"AA", "Aa"};
    }
  });
  EXPECT_THAT(inputs(data),
              ElementsAre(1.5, 0, 0, 1, 1, 2.25, 0, 1, 0, 2, 0, 1, 0, 1, 3, 3, 0, 1, 0, 4));

  const auto error_after = [&](const char* pointer, const nlohmann::json& value) {
    return error_of([&] {
      edited(open("u.csv"),
             [&](nlohmann::json& spec) { spec[nlohmann::json::json_pointer(pointer)] = value; });
    });
  };
  EXPECT_THAT(error_after("/table/columns/0/type", "text"),
              mentions("spec.json", "'text'", "category"));
  EXPECT_THAT(error_after("/table/columns/0/name", "area"),
              mentions("u.csv lacks the column 'area'"));
  EXPECT_THAT(error_after("/table/columns/0/type", "date"), mentions("'size'", "date"));
  EXPECT_THAT(error_after("/objetive", "regression"), mentions("spec.json", "'objetive'"));
  EXPECT_THAT(error_after("/classes", 3), mentions("spec.json", "not a valid data spec"));
  EXPECT_THAT(error_after("/source", "gone.csv"), mentions("gone.csv"));
}

TEST_F(DataSpecs, FlatRowsAreImagesOnlyIfTheyHaveAnImagesStructure) {
  constexpr std::int64_t count = 40;
  const Tensor digits = Dataset::open("digits").images(Split::train, 0, count);
  std::vector<int> labels(count);
  labels[0] = 1;
  const auto shape_of = [&](const std::function<double(std::size_t)>& value) {
    std::vector<double> x(digits.values().size());
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = value(i);
    std::string shape;
    const std::string error = error_of([&] {
      shape = Dataset::from_memory({.train = {.x = ArrayView{x.data(), 'f', 8, {count, 784}},
                                              .y = ArrayView{labels.data(), 'i', 4, {count}}}})
                  .shape()
                  .to_string();
    });
    return shape.empty() ? error : shape;
  };
  RandomStream random(0, RandomStream::Purpose::weights, 0);
  EXPECT_EQ(shape_of([&](std::size_t i) { return 3 * digits.values()[i] - 1; }), "1x28x28");
  EXPECT_EQ(shape_of([](std::size_t i) { return std::sin(0.05 * i) / 2 + 0.5; }), "784x1x1");
  EXPECT_EQ(shape_of([&](std::size_t) { return random.uniform(); }), "784x1x1");
  EXPECT_THAT(shape_of([&](std::size_t) { return std::floor(256 * random.uniform()); }),
              mentions("shape=1x28x28", "shape=784x1x1"));
}

TEST_F(DataSpecs, PixelsInMemoryAreReadOnTheTrainingScale) {
  const std::vector<float> bright{0, 255, 51, 102, 255, 0, 9, 200}, unit{0, 1, 0.2F, 0.4F};
  const std::vector<std::uint8_t> bytes{0, 255, 51, 102};
  const std::vector<int> labels{0, 1};
  const ImageShape shape{1, 2, 2};
  const Model model = Model::create(
      "mlp",
      Dataset::from_memory({.train = {{bright.data(), PixelType::float32, 2, shape}, labels}}));
  const auto confidence = [&](const void* pixels, PixelType type) {
    return Predictor(model).predict(ImageView{pixels, type, 1, shape}).predictions[0].confidence;
  };
  EXPECT_NEAR(confidence(bright.data(), PixelType::float32),
              confidence(bytes.data(), PixelType::uint8), 1e-6);
  EXPECT_NEAR(confidence(unit.data(), PixelType::float32),
              confidence(bytes.data(), PixelType::uint8), 1e-6);

  // One bright pixel must not darken the other images.
  const std::vector<float> mixed{0, 1, 0.2F, 0.4F, 0, 1, 0.2F, 40};
  const Model of_bytes = Model::create(
      "mlp", Dataset::from_memory({.train = {{bytes.data(), PixelType::uint8, 1, shape},
                                             std::span(labels).last(1)}}));
  EXPECT_THAT(error_of([&] {
                Predictor(of_bytes).predict(ImageView{mixed.data(), PixelType::float32, 2, shape});
              }),
              mentions("another scale"));
}

TEST_F(DataSpecs, MemoryAndTheCommandLineGiveTheSameModel) {
  Frame frame;
  std::string text = "size,town,y\n";
  for (const char* name : {"size", "town", "y"}) frame.columns.emplace_back().name = name;
  frame.columns[0].kind = frame.columns[2].kind = Column::Kind::numbers;
  for (int i = 0; i < 50; ++i) {
    frame.columns[0].numbers.push_back(i == 3 ? NAN : 0.1 * i);
    frame.columns[1].add_text(i % 3 == 0 ? "Ulm" : "Bonn");
    frame.columns[2].numbers.push_back(i % 7 + 0.5);
    text += fmt::format("{},{},{}\n", frame.columns[0].cell(i), frame.columns[1].cell(i),
                        frame.columns[2].cell(i));
  }
  write("t.csv", text);
  ASSERT_EQ(convlet_run("train t.csv --epochs 2 -o command").status, 0);
  convlet::Setup setup = set_up(MemoryData{.train = {.table = std::make_shared<Frame>(frame)}},
                                {.training = {.epochs = 2}});
  train(setup.model, setup.data, setup.training);
  EXPECT_EQ(setup.model.to_bytes(), read("command"));
}

TEST_F(DataSpecs, DataThatChangedIsNotReadAgain) {
  write_column("t.csv", {"1", "2", "4"});
  write_column("u.csv", {"5", "6", "9"});
  const Dataset data = open("t.csv");
  const DatasetOptions of_another = Model::create("", open("u.csv")).data_options();
  EXPECT_THAT(inputs(data.subset(Split::train, std::vector<std::size_t>{2}).read_as(of_another)),
              ElementsAre(4));
  write_column("t.csv", {"10", "20", "40"});
  EXPECT_THAT(failure_of([&] { data.read_as(of_another); }),
              fails_with(ErrorKind::input, "t.csv", "changed"));
}

}  // namespace
}  // namespace convlet::test
