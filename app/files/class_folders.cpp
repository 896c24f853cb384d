#include "convlet/class_folders.h"

#include <algorithm>
#include <set>

#include "app/formats/data_file.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/platform.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Makes a class name safe as a folder name on every system.
std::string folder_name(std::string name) {
  std::ranges::replace_if(
      name,
      [](char c) {
        return (c >= 0 && c < ' ') ||
               std::string_view(R"(/\:*?"<>|)").find(c) != std::string_view::npos;
      },
      '_');
  if (name.starts_with('.')) name.front() = '_';
  if (name.ends_with('.') || name.ends_with(' ')) name.back() = '_';
  return name;
}

std::string content_of_image_file(const std::string& input) {
  std::shared_ptr<const void> archive;  // if the prediction has closed it again
  std::error_code error;
  for (std::filesystem::path path; const auto& part : std::filesystem::path(input))
    if (path /= part; has_archive_name(path) && std::filesystem::is_regular_file(path, error) &&
                      !is_data_folder(path))
      archive = open_archive(path);
  if (!is_data_file(input))
    fail(
        "{} is not a file of its own, so it cannot be copied; give image files, or folders or "
        "archives of them",
        input);
  return read_data_file(input, SIZE_MAX);
}

/// "scan.png", "scan (2).png" and so on.
std::filesystem::path numbered_copy(const std::filesystem::path& path, int number) {
  if (number == 1) return path;
  return path.parent_path() /
         fmt::format("{} ({}){}", path.stem().string(), number, path.extension().string());
}

}  // namespace

ClassFolders::ClassFolders(const std::filesystem::path& folder,
                           const std::vector<std::string>& classes) {
  std::vector names = classes;
  names.emplace_back(std::ranges::count(classes, "unknown") > 0 ? "none of these" : "unknown");
  names.emplace_back("referred");
  subfolders_.resize(names.size());
  std::set<std::string> taken;
  // Names that need no change are assigned first.
  for (const bool unchanged : {true, false})
    for (std::size_t c = 0; c < names.size(); ++c) {
      const std::string wanted = folder_name(names[c]);
      if ((wanted == names[c]) != unchanged) continue;
      std::string name = wanted;
      for (int number = 2; !taken.insert(on_windows ? lower_case(name) : name).second; ++number)
        name = fmt::format("{} ({})", wanted, number);
      subfolders_[c] = folder / name;
    }
  std::error_code error;
  for (int c = 0; c < std::ssize(subfolders_); ++c)
    if (is_directory(subfolders_[c], error)) used_before_.push_back(c);
}

bool ClassFolders::holds(const std::filesystem::path& path, const std::string& content) {
  std::error_code error;
  if (!exists(symlink_status(path, error))) return false;

  // Each existing file is hashed only once, so N files with the same name take O(N) time.
  const std::hash<std::string> hash;
  auto& [count, number_by_hash] = namesakes_[path];
  for (; exists(symlink_status(numbered_copy(path, count + 1), error)); ++count)
    if (const auto there = numbered_copy(path, count + 1); is_regular_file(there, error))
      number_by_hash.emplace(hash(read_file(there, SIZE_MAX)), count + 1);
  const auto [first, last] = number_by_hash.equal_range(hash(content));
  return std::any_of(first, last, [&](const auto& same_hash) {
    return read_file(numbered_copy(path, same_hash.second), SIZE_MAX) == content;
  });
}

void ClassFolders::copy(const std::string& input, const std::vector<int>& classes) {
  const std::string content = content_of_image_file(input);
  const std::filesystem::path name = std::filesystem::path(input).filename();
  for (const int other : used_before_)
    if (std::ranges::count(classes, other) == 0 && holds(subfolders_[other] / name, content))
      fail("an earlier sorting put {} into {}, where this one would not; sort into a new folder",
           input, subfolders_[other].string());

  for (const int c : classes) {
    std::error_code error;
    create_directories(subfolders_.at(c), error);
    if (error)
      fail(ErrorKind::io, "cannot make the folder {}: {}; choose another", subfolders_[c].string(),
           error.message());
    const std::filesystem::path path = subfolders_[c] / name;
    if (holds(path, content)) continue;
    const auto known = namesakes_.find(path);
    const int taken = known != namesakes_.end() ? known->second.count : 0;
    replace_file(numbered_copy(path, taken + 1), content);
  }
}

}  // namespace convlet
