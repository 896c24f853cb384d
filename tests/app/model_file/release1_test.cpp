// Commands of the first release, and their results. Never make these fixtures again.
#include <fmt/core.h>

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
    EXPECT_NEAR(now.get<double>(), old.get<double>(), 1e-4 * (1 + old.get<double>())) << path;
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

}  // namespace
}  // namespace convlet::test
