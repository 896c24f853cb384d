// A task is one folder. This reads the source, and fails if any other file names a particular task.
#include <gmock/gmock.h>

#include <fmt/core.h>
#include <filesystem>

#include <fstream>
#include <set>
#include <string>
#include <vector>

namespace convlet::test {
namespace {

const std::filesystem::path source_root = std::filesystem::path(CONVLET_FIXTURES) / "../..";

/// The registry, and the code that detects which task a data set is for.
const std::set<std::string> may_name_any_task{"app/tasks/registry.h", "app/tasks/registry.cpp",
                                              "app/datasets/load/detect_task.cpp",
                                              "app/datasets/load/targets.cpp"};

std::vector<std::string> task_folders() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(source_root / "app/tasks"))
    if (entry.is_directory()) names.push_back(entry.path().filename().string());
  return names;
}

bool names_task(const std::string& line, const std::string& task) {
  return line.find("ObjectiveKind::" + task) != std::string::npos ||
         line.find("#include \"app/tasks/" + task + "/") != std::string::npos ||
         line.find("using enum ObjectiveKind") != std::string::npos;
}

/// Each line that names a task other than the one whose folder it is in, as "file: line".
std::vector<std::string> lines_naming_a_task(const std::set<std::string>& files_to_skip) {
  const std::vector<std::string> tasks = task_folders();
  std::vector<std::string> found;
  for (const char* folder : {"app", "cli", "python/bindings"})
    for (const auto& entry : std::filesystem::recursive_directory_iterator(source_root / folder)) {
      const std::string file = entry.path().lexically_relative(source_root).generic_string();
      if (!(file.ends_with(".h") || file.ends_with(".cpp")) || files_to_skip.contains(file))
        continue;
      std::ifstream text(entry.path());
      for (std::string line; std::getline(text, line);)
        for (const std::string& task : tasks)
          if (names_task(line, task) && !file.starts_with(fmt::format("app/tasks/{}/", task)))
            found.push_back(fmt::format("{}: {}", file, line));
    }
  return found;
}

TEST(TaskIsolation, OnlyItsFolderTheRegistryAndDetectionNameATask) {
  EXPECT_THAT(lines_naming_a_task(may_name_any_task), testing::IsEmpty());
}

TEST(TaskIsolation, TheScanFindsEveryTaskInTheRegistry) {
  const std::vector<std::string> found = lines_naming_a_task({});
  ASSERT_GE(task_folders().size(), 3);
  for (const std::string& task : task_folders())
    for (const std::string& mention : {"ObjectiveKind::" + task, "app/tasks/" + task + "/"})
      EXPECT_THAT(found,
                  testing::Contains(testing::AllOf(testing::StartsWith("app/tasks/registry.cpp"),
                                                   testing::HasSubstr(mention))));
}

}  // namespace
}  // namespace convlet::test
