// Files that earlier releases wrote, and the results of their commands. Never make these fixtures
// again.
#include <fmt/core.h>

#include <cmath>

#include "convlet/model.h"
#include "model/safetensors.h"
#include "runtime/system/text.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

using Release1 = InFolder;

/// Keys may have been added. What depends on the machine keeps only its type.
void expect_kept(const nlohmann::json& old, const nlohmann::json& now, const std::string& path) {
  ASSERT_TRUE(old.type() == now.type() || (old.is_number() && now.is_number())) << path;
  for (const char* varies : {"seconds", "per_second", "device_detail", "bytes", "/memory"})
    if (path.ends_with(varies)) return;
  if (old.is_object()) {
    for (const auto& [key, value] : old.items())
      expect_kept(value, now.value(key, nlohmann::json()), fmt::format("{}/{}", path, key));
  } else if (old.is_array()) {
    ASSERT_EQ(old.size(), now.size()) << path;
    for (std::size_t i = 0; i < old.size(); ++i) expect_kept(old[i], now[i], path);
  } else if (old.is_number_float()) {
    // Adam amplifies rounding in a bias before batch norm, so resumed weights depend on the CPU
    // and the compiler.
    const double tolerance = path.starts_with("predict stopped")      ? 2e-2
                             : contains(path, "--resume/validation/") ? 1e-3
                                                                      : 1e-4;
    EXPECT_NEAR(now.get<double>(), old.get<double>(), tolerance * (1 + std::abs(old.get<double>())))
        << path;
  } else {
    EXPECT_EQ(now, old) << path;
  }
}

TEST_F(Release1, CommandsGiveTheSameKeysAndValues) {
  write("model.safetensors", read(CONVLET_FIXTURES "/release1/model.safetensors"));
  for (auto row : nlohmann::json::parse(read(CONVLET_FIXTURES "/release1/commands.json"))) {
    std::string command = row.at("command");
    // Two changes from CHANGELOG.md. The single pass no longer takes the calibration of MC dropout,
    // and an epoch whose own loss is higher than the starting weights' is no longer kept.
    if (command.starts_with("evaluate")) row.at("result").erase("single_pass");
    if (command.starts_with("train")) command += " --keep-last";
    const Outcome now = convlet_run(command + " --json");
    ASSERT_EQ(now.status, 0) << now.err;
    expect_kept(row.at("result"), now.json(), command);
  }
  EXPECT_THAT(read("out.csv"),
              testing::StartsWith("input,class,confidence,std,entropy,mutual_information,variation_"
                                  "ratio,prediction_set,p_0,"));
  EXPECT_THAT(
      read("log.csv"),
      testing::StartsWith(
          "epoch,loss,accuracy,validation_loss,validation_accuracy,seconds,images_per_second"));
}

/// The parameter is a folder of fixtures. Its commands.json has commands that predict, evaluate and
/// resume an interrupted run, each with the result that it had in the release that wrote the files.
class OldFormat : public InFolder, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    copy_files(CONVLET_FIXTURES "/" + GetParam(), ".");
  }

  static void expect_same_results() {
    for (auto row : nlohmann::json::parse(read("commands.json"))) {
      const std::string command = row.at("command");
      // The suggested command has changed, and training no longer reports the coverage of intervals
      // on the samples that they were fitted to.
      if (row["result"].contains("summary")) row["result"]["summary"].erase("next");
      if (row["result"].contains("validation")) row["result"]["validation"].erase("coverage");
      // One of these samples set the sets' threshold, so rounding decides whether it is covered.
      if (command.starts_with("evaluate model"))
        for (const char* key : {"coverage", "mean_set_size"}) {
          row["result"].erase(key);
          row["result"]["single_pass"].erase(key);
        }
      const Outcome now = convlet_run(command + " --json");
      ASSERT_EQ(now.status, 0) << now.err;
      expect_kept(row.at("result"), now.json(), command);
    }
  }
};

TEST_P(OldFormat, PredictsAndResumesAsItsReleaseDid) { expect_same_results(); }

TEST_P(OldFormat, IsSavedAsFormat4WithNothingLost) {
  int models = 0;
  for (const auto& file : std::filesystem::directory_iterator(CONVLET_FIXTURES "/" + GetParam())) {
    if (file.path().extension() != ".safetensors") continue;
    ++models;
    Model::load(file.path()).save(file.path().filename());
    const Metadata old = Safetensors(file.path()).metadata;
    Metadata now = Safetensors(file.path().filename()).metadata;
    EXPECT_EQ("format" + old.at("convlet_format"), GetParam());
    EXPECT_EQ(now["convlet_format"], "4");
    EXPECT_EQ(now["resample"], "draft");
    for (const auto& [key, value] : old)
      if (!is_one_of(key, {"convlet_format", "metadata_checksum", "model", "table"})) {
        EXPECT_EQ(now[key], value) << key << " of " << file.path();
      }
  }
  EXPECT_GT(models, 0);
  expect_same_results();
}

INSTANTIATE_TEST_SUITE_P(Fixtures, OldFormat, testing::Values("format2", "format3"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace convlet::test
