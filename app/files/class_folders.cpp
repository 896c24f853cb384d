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
}

void ClassFolders::copy(const std::string& input, int class_index) {
  const std::string content = content_of_image_file(input);
  const std::filesystem::path& subfolder = subfolders_.at(class_index);
  std::error_code error;
  create_directories(subfolder, error);
  if (error)
    fail(ErrorKind::io, "cannot make the folder {}: {}; choose another", subfolder.string(),
         error.message());

  const std::filesystem::path first = subfolder / std::filesystem::path(input).filename();
  if (!exists(symlink_status(first, error))) return replace_file(first, content);

  // Each existing file is hashed only once, so N files with the same name take O(N) time.
  const std::hash<std::string> hash;
  auto& [count, number_by_hash] = namesakes_[first];
  for (; exists(symlink_status(numbered_copy(first, count + 1), error)); ++count)
    if (const auto there = numbered_copy(first, count + 1); is_regular_file(there, error))
      number_by_hash.emplace(hash(read_file(there, SIZE_MAX)), count + 1);
  for (auto [same, end] = number_by_hash.equal_range(hash(content)); same != end; ++same)
    if (read_file(numbered_copy(first, same->second), SIZE_MAX) == content) return;
  replace_file(numbered_copy(first, count + 1), content);
}

}  // namespace convlet
