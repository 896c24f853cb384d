// Every command asks the model which samples it was trained on.
#include <set>

#include "convlet/convlet.h"
#include "tests/support/program.h"
#include "tests/support/simulated.h"

namespace convlet::test {
namespace {

using Names = std::set<std::string>;

class Record : public InFolder {
 protected:
  static nlohmann::json json_of(const std::string& command) {
    const Outcome outcome = convlet_run(command + " --json");
    EXPECT_EQ(outcome.status, 0) << command << ": " << outcome.err;
    return outcome.json();
  }
  static nlohmann::json train(const std::string& words) {
    return json_of("train --model 'flatten dense(16) relu dropout(0.2) dense' --epochs 2 " + words);
  }
  /// A column of `predict` for one split of the data.
  static Names column_of(const std::string& words, const char* column = "input") {
    Names cells;
    for (const auto& row : json_of("predict " + words).value("predictions", nlohmann::json()))
      cells.insert(row.at(column));
    return cells;
  }
  static Names stems(const Names& paths) {
    Names kept;
    for (const std::filesystem::path path : paths) kept.insert(path.stem().string());
    return kept;
  }
  /// 60 patients with four images each, in scans.csv. A `part` column is added if it is asked for.
  static void write_scans(const std::function<const char*(int)>& part_of = {}) {
    std::vector<std::string> rows;
    for (int i = 0; i < 240; ++i) {
      write(fmt::format("scans/{}.png", i), encode_png(noise_image(i)));
      rows.push_back(fmt::format("scans/{}.png,{},Ward{}{}", i, i / 4 % 2 == 0 ? "well" : "sick",
                                 i / 4, part_of ? fmt::format(",{}", part_of(i)) : ""));
    }
    write_table("scans.csv", rows,
                part_of ? "image,label,patient_id,split" : "image,label,patient_id");
  }
};

TEST_F(Record, SurvivesAddedRemovedRenamedAndReorderedImages) {
  write_noise_images("d", 0, 100);
  train("d -o m");
  const Names held_out = column_of("m d --split validation");
  ASSERT_EQ(held_out.size(), 10);
  const nlohmann::json plain = json_of("evaluate m d");
  EXPECT_EQ(plain["images"], 10);
  EXPECT_EQ(plain["left_out"], 90);

  // One image of each side goes, five come, and all get names that sort in another order.
  std::filesystem::remove(*held_out.begin());
  std::filesystem::remove(*column_of("m d --split train").begin());
  write_noise_images("d", 100, 105);
  Names renamed;
  for (const std::filesystem::path path : column_of("m d")) {
    const int number = 900 - std::stoi(path.stem().string());
    write(fmt::format("e/{}/{}.png", path.parent_path().filename().string(), number), read(path));
    if (held_out.contains(path.string())) renamed.insert(std::to_string(number));
  }
  EXPECT_EQ(stems(column_of("m e --split validation")), renamed);
  const nlohmann::json changed = json_of("evaluate m e");
  EXPECT_EQ(changed["images"], 9 + 5);
  EXPECT_EQ(changed["left_out"], 89);
  EXPECT_EQ(changed["trained_on"], 0);
  const nlohmann::json all = json_of("evaluate m e --split all");
  EXPECT_EQ(all["images"], 103);
  EXPECT_EQ(all["trained_on"], 89);
  EXPECT_EQ(json_of("calibrate m e")["images"], 9 + 5);
}

TEST_F(Record, KeepsEachOldSampleOnItsSideWhenTheDataGrows) {
  write_noise_images("d", 0, 100);
  train("d -o m");
  const Names first = column_of("m d --split validation");
  write_noise_images("d", 100, 200);
  train("d --weights m --seed 7 --keep-last -o grown");
  Names old, added;
  for (const std::string& name : stems(column_of("grown d --split validation")))
    (std::stoi(name) < 100 ? old : added).insert(name);
  EXPECT_EQ(old, stems(first));
  EXPECT_EQ(added.size(), 10);

  // What an earlier run trained on is never taken for unseen.
  write_noise_images("other", 200, 240);
  train("other --weights grown --keep-last -o third");
  EXPECT_EQ(json_of("evaluate third d")["left_out"], 180);
}

TEST_F(Record, KnowsRowsInAnyPartOfATable) {
  const std::vector<std::string> rows = houses(200);
  write_table("all.csv", rows);
  write_table("head.csv", std::span(rows).first(90));
  train("all.csv --target price -o m");
  int held_out = 0;
  for (const std::string& name : column_of("m all.csv --split validation"))
    held_out += std::stoi(name.substr(name.find('[') + 1)) < 90 ? 1 : 0;
  const nlohmann::json fitted = json_of("calibrate m head.csv");
  EXPECT_EQ(fitted["images"], held_out);
  EXPECT_EQ(fitted["left_out"], 90 - held_out);
}

TEST_F(Record, RefusesToEvaluateOrCalibrateWhereAllWasTrainedOn) {
  write_noise_images("d", 0, 30);
  train("d --validation-split 0 -o m");
  const std::string before = read("m");
  for (const char* command : {"evaluate m d", "calibrate m d", "calibrate m d --split train"}) {
    const Outcome outcome = convlet_run(command);
    EXPECT_EQ(outcome.status, 1) << command;
    EXPECT_THAT(outcome.err, mentions("was trained on all", "other data"));
  }
  EXPECT_TRUE(read("m") == before);
  EXPECT_EQ(json_of("evaluate m d --split train")["trained_on"], 30);
}

TEST_F(Record, DoesNotTakeNewRowsForOldOnesThatTheyEqualByChance) {
  for (const std::uint64_t seed : {0, 1}) {
    RandomStream random(seed, RandomStream::Purpose::weights, 0);
    std::vector<std::string> rows(300);
    const auto draw = [&] { return static_cast<int>(3 * random.uniform()); };
    for (std::string& row : rows) row = fmt::format("{}", fmt::join({draw(), draw(), draw()}, ","));
    write_table(fmt::format("{}.csv", seed), rows, "smokes,age_band,label");
  }
  train("0.csv -o m");
  EXPECT_EQ(json_of("evaluate m 0.csv")["images"], 30);
  EXPECT_EQ(json_of("evaluate m 1.csv")["images"], 300);
}

TEST_F(Record, HoldsOutWholePatientsCountsThemAndStoresNoName) {
  write_scans();
  const Outcome trained = convlet_run("train scans.csv --model 'flatten dense' --epochs 2 -o m");
  EXPECT_THAT(trained.err, mentions("groups from the column 'patient_id'", "in 6 groups"));
  const nlohmann::json summary = train("scans.csv -o m")["summary"];
  EXPECT_EQ(summary["images"], 24);
  EXPECT_EQ(summary["groups"], 6);
  const double p = summary["accuracy"], z = 1.959964, n = 6;
  EXPECT_NEAR(summary["interval"][0],
              (p + z * z / (2 * n) - z * std::sqrt(p * (1 - p) / n + z * z / (4 * n * n))) /
                  (1 + z * z / n),
              1e-6);

  const std::string csv = convlet_run("predict m scans.csv --split validation").out;
  EXPECT_THAT(csv, testing::StartsWith("input,class,confidence,p_sick,p_well,label,group\n"));
  for (const auto& row :
       json_of("predict m scans.csv --split validation").value("predictions", nlohmann::json())) {
    const int patient = std::stoi(*stems({row["input"].get<std::string>()}).begin()) / 4;
    EXPECT_EQ(row["group"], fmt::format("Ward{}", patient));
    EXPECT_EQ(row["label"], patient % 2 == 0 ? "well" : "sick");
  }
  json_of("export m -o m.onnx");
  EXPECT_THAT(read("m") + read("m.onnx") + read("m.checkpoint"), testing::Not(mentions("Ward")));
}

TEST_F(Record, LeavesOutANewImageOfAPatientWhoWasTrainedOn) {
  write_scans();
  train("scans.csv -o m");
  const Names held_out = column_of("m scans.csv --split validation", "group");
  const int trained = held_out.contains("Ward0") ? 2 : 0;
  ASSERT_FALSE(held_out.contains(fmt::format("Ward{}", trained)));
  for (const int i : {240, 241}) write(fmt::format("scans/{}.png", i), encode_png(noise_image(i)));
  write("scans.csv",
        read("scans.csv") +
            fmt::format("scans/240.png,well,Ward{}\nscans/241.png,well,New\n", trained));
  const nlohmann::json found = json_of("evaluate m scans.csv");
  EXPECT_EQ(found["images"], 24 + 1);
  EXPECT_EQ(found["left_out"], 216 + 1);
}

TEST_F(Record, KnowsItsPatientsInAnotherFile) {
  const auto write_visits = [](const std::string& path, int first_patient, std::uint64_t seed) {
    std::vector<std::string> rows = houses(200, seed);
    for (int i = 0; i < 200; ++i) rows[i] += fmt::format(",P{}", first_patient + i / 2);
    write_table(path, rows, house_columns + std::string(",patient_id"));
  };
  write_visits("first.csv", 0, 0);
  write_visits("later.csv", 50, 1);
  write_visits("others.csv", 100, 2);
  train("first.csv --target price -o m");
  Names held_out = column_of("m first.csv --split validation", "group");
  std::erase_if(held_out, [](const std::string& name) { return std::stoi(name.substr(1)) < 50; });
  const std::size_t shared = 2 * (50 - held_out.size());

  EXPECT_EQ(json_of("evaluate m later.csv")["leakage"]["shared"], shared);
  EXPECT_FALSE(json_of("evaluate m others.csv").contains("leakage"));
  EXPECT_EQ(json_of("calibrate m later.csv -o calibrated")["left_out"], shared);
  train("later.csv --weights m --keep-last -o further");
  Names still_held_out = column_of("further later.csv --split validation", "group");
  std::erase_if(still_held_out,
                [](const std::string& name) { return std::stoi(name.substr(1)) >= 100; });
  EXPECT_EQ(still_held_out, held_out);
}

TEST_F(Record, KnowsATableThatWasSavedAgainWithFewerDigits) {
  RandomStream random(0, RandomStream::Purpose::weights, 0);
  std::vector<std::string> full, rounded;
  for (int i = 0; i < 500; ++i) {
    std::vector<double> values(13);
    for (double& value : values) value = random.uniform();
    full.push_back(fmt::format("{}", fmt::join(values, ",")));
    rounded.push_back(fmt::format("{:.4f}", fmt::join(values, ",")));
  }
  write_table("full.csv", full, "a,b,c,d,e,f,g,h,i,j,k,l,price");
  write_table("rounded.csv", rounded, "a,b,c,d,e,f,g,h,i,j,k,l,price");
  train("full.csv --target price -o m");
  EXPECT_EQ(json_of("evaluate m rounded.csv")["left_out"], 450);
  EXPECT_EQ(json_of("evaluate m rounded.csv --split validation")["images"], 50);
}

TEST_F(Record, HasWhatATrainerWasGiven) {
  write_table("t.csv", houses(30));
  write_noise_images("d", 0, 30);
  for (const Dataset& data : {Dataset::open("t.csv", {.target = {"price"}}), Dataset::open("d")}) {
    Trainer trainer(Model::create("flatten dense", data));
    const Tensor first = data.images(Split::train, 0, 2);
    if (data.classes().empty())
      trainer.step(first, std::array{0.0F, 1.0F});
    else
      trainer.step(first, std::array{0, 1});
    EXPECT_EQ(trainer.model().evaluate(data).left_out, 2);
  }
}

TEST_F(Record, KeepsAUsersSplitAndAddsTheFigureWithoutItsLeaks) {
  // The test split has 20 patients of its own, and an image of each of 10 training patients.
  write_scans([](int i) { return i >= 160 || (i < 40 && i % 4 == 0) ? "test" : "train"; });
  const nlohmann::json trained = train("scans.csv --validation-split 0 -o m");
  EXPECT_EQ(trained["summary"]["images"], 90);
  const Outcome evaluated = convlet_run("evaluate m scans.csv --json");
  EXPECT_THAT(evaluated.err, mentions("data leakage: 10 of the 90 test images", "0.png"));
  EXPECT_EQ(evaluated.json()["images"], 90);

  int right = 0;
  for (const auto& row : json_of("predict m scans.csv").value("predictions", nlohmann::json())) {
    const int image = std::stoi(*stems({row["input"].get<std::string>()}).begin());
    right += image >= 160 && row["class"] == (image / 4 % 2 == 0 ? "well" : "sick") ? 1 : 0;
  }
  for (const nlohmann::json& leakage : {trained["leakage"]["test"], evaluated.json()["leakage"]}) {
    EXPECT_EQ(leakage["shared"], 10);
    EXPECT_EQ(leakage["without"]["images"], 80);
    EXPECT_NEAR(leakage["without"]["accuracy"], right / 80.0, 1e-9);
  }
}

TEST_F(Record, NamesTestImagesThatAreCopiesOfTrainingImages) {
  write_noise_images("d/train", 0, 40);
  write_noise_images("d/test", 37, 50);
  const nlohmann::json leakage = train("d --validation-split 0 -o m")["leakage"]["test"];
  EXPECT_EQ(leakage["shared"], 3);
  EXPECT_EQ(stems(leakage["examples"]), (Names{"37", "38", "39"}));
  const nlohmann::json evaluated = json_of("evaluate m d");
  EXPECT_EQ(evaluated["images"], 10);
  EXPECT_EQ(evaluated["accuracy"], leakage["without"]["accuracy"]);
}

// These fixtures were written by the release before this record. Never write them again.
TEST_F(Record, OfAnEarlierReleaseStillFindsItsHoldOut) {
  copy_files(CONVLET_FIXTURES "/release2", ".");
  const nlohmann::json found = json_of("evaluate visits.safetensors visits.csv --split validation");
  EXPECT_EQ(found["images"], 12);
  EXPECT_NEAR(found["rmse"], 1.531278, 1e-4);

  // Its hashes still tell the training rows of a table that has changed, and their five copies.
  write("more.csv", read("visits.csv") + houses(1, 9)[0] + ",P0\n");
  EXPECT_EQ(json_of("evaluate visits.safetensors more.csv --split all")["trained_on"], 108 + 5);
}

TEST_F(Record, OfAnEarlierReleasesCheckpointResumesWithItsOwnHoldOut) {
  copy_files(CONVLET_FIXTURES "/release2", ".");
  const nlohmann::json resumed = json_of(
      "train visits.csv --target price --model 'flatten dense(4) tanh dropout(0.1) dense' --epochs "
      "8 --batch-size 1 -o stopped.safetensors --resume");
  EXPECT_NEAR(resumed["epochs"].back()["loss"], 0.550257, 1e-4);
}

}  // namespace
}  // namespace convlet::test
