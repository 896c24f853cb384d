// Includes point one way: down this list.
#include <fstream>

#include "tests/support/files.h"

namespace convlet::test {
namespace {

/// From the top. A file belongs to the longest of these that its path begins with. Those on one
/// line are apart: neither may include the other. Each public header stands with the code behind
/// it.
const std::vector<std::vector<std::string>> layout{
    {"cli/", "python/", "examples/"},
    {"include/convlet/convlet.h"},
    {"model/api/"},
    {"include/convlet/predictor.h", "include/convlet/setup.h", "include/convlet/trainer.h"},
    {"include/convlet/model.h"},
    {"model/inspect/"},
    {"include/convlet/bench.h", "include/convlet/doctor.h"},
    {"include/convlet/audit.h", "include/convlet/explain.h"},
    {"model/training/"},
    {"include/convlet/train.h"},
    {"model/inference/"},
    {"app/files/"},
    {"model/io/"},
    {"model/"},
    {"model/objectives/"},
    {"include/convlet/calibrate.h", "include/convlet/model_options.h"},
    {"include/convlet/evaluate.h", "include/convlet/heatmap.h"},
    {"include/convlet/class_folders.h", "include/convlet/outputs.h"},
    {"include/convlet/predict.h"},
    {"layers/"},
    {"layers/language/"},
    {"app/datasets/"},
    {"app/formats/"},
    {"data/"},
    {"include/convlet/dataset.h"},
    {"include/convlet/data_spec.h", "include/convlet/frame.h"},
    {"include/convlet/tensor.h"},
    {"runtime/engine/"},
    {"runtime/cpu/", "runtime/cuda/", "runtime/reference/"},
    {"runtime/plan/"},
    {"runtime/graph/"},
    {"include/convlet/device.h", "include/convlet/team.h"},
    {"runtime/system/"},
    {"include/convlet/error.h"}};

/// Its line and its part.
std::pair<std::size_t, std::string> place_of(const std::string& path) {
  std::pair<std::size_t, std::string> found;
  for (std::size_t line = 0; line < layout.size(); ++line)
    for (const std::string& part : layout[line])
      if (path.starts_with(part) && part.size() > found.second.size()) found = {line, part};
  return found;
}

bool may_include(const std::string& file, const std::string& header) {
  const auto [line, part] = place_of(file);
  const auto [header_line, header_part] = place_of(header);
  if (part.empty() || header_part.empty()) return false;
  const bool is_public = header.starts_with("include/");
  if (file.starts_with("include/") || part == "examples/") return is_public && header_line > line;
  if (part == "cli/" || part == "python/")
    return part == header_part || is_public || header_part == "runtime/system/";
  return part == header_part || header_line > line;
}

TEST(Layout, RefusesWhatItShould) {
  EXPECT_TRUE(may_include("model/training/loop.cpp", "model/inference/evaluate.h"));
  EXPECT_FALSE(may_include("model/inference/sampler.h", "model/training/run.h"));
  EXPECT_FALSE(may_include("runtime/cuda/survey.h", "include/convlet/doctor.h"));
  EXPECT_FALSE(may_include("runtime/cpu/cpu.cpp", "runtime/cuda/gpu.h"));
  EXPECT_FALSE(may_include("cli/train.cpp", "model/model_state.h"));
}

TEST(Layout, IncludesPointDown) {
  namespace fs = std::filesystem;
  const fs::path root = fs::path(CONVLET_FIXTURES).parent_path().parent_path();
  int includes = 0;
  for (const char* top :
       {"app", "cli", "data", "examples", "include", "layers", "model", "python", "runtime"})
    for (const fs::path& path : fs::recursive_directory_iterator(root / top)) {
      if (path.extension() != ".h" && path.extension() != ".cpp" && path.extension() != ".cu")
        continue;
      const std::string file = path.lexically_relative(root).generic_string();
      std::ifstream text(path);
      for (std::string line; std::getline(text, line);) {
        constexpr std::string_view start = "#include \"";
        if (!line.starts_with(start)) continue;
        std::string header = line.substr(start.size(), line.rfind('"') - start.size());
        if (header.starts_with("convlet/")) header.insert(0, "include/");
        EXPECT_TRUE(may_include(file, header)) << file << " includes " << header;
        ++includes;
      }
    }
  EXPECT_GT(includes, 500);
}

}  // namespace
}  // namespace convlet::test
