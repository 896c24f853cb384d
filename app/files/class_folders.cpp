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
        return static_cast<unsigned char>(c) < ' ' ||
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

constexpr std::hash<std::string> hash_of_content;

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
    for (const auto& entry : std::filesystem::directory_iterator(subfolders_[c], error))
      if (entry.is_regular_file(error))
        earlier_by_size_.emplace(entry.file_size(error), EarlierCopy{c, entry.path()});
}

std::filesystem::path ClassFolders::place_for(const std::filesystem::path& path,
                                              const std::string& content) {
  std::error_code error;
  if (!exists(symlink_status(path, error))) return path;

  // Each existing file is hashed only once, so N files with the same name take O(N) time.
  auto& [count, number_by_hash] = namesakes_[path];
  for (; exists(symlink_status(numbered_copy(path, count + 1), error)); ++count)
    if (const auto there = numbered_copy(path, count + 1); is_regular_file(there, error))
      number_by_hash.emplace(hash_of_content(read_file(there, SIZE_MAX)), count + 1);
  for (auto [same, end] = number_by_hash.equal_range(hash_of_content(content)); same != end; ++same)
    if (read_file(numbered_copy(path, same->second), SIZE_MAX) == content) return {};
  return numbered_copy(path, count + 1);
}

const ClassFolders::EarlierCopy* ClassFolders::find_outside(const std::vector<int>& classes,
                                                            const std::string& content) {
  while (auto unread = earlier_by_size_.extract(content.size()))
    earlier_by_hash_.emplace(hash_of_content(read_file(unread.mapped().path, SIZE_MAX)),
                             unread.mapped());
  for (auto [same, end] = earlier_by_hash_.equal_range(hash_of_content(content)); same != end;
       ++same)
    if (const EarlierCopy& earlier = same->second;
        std::ranges::count(classes, earlier.subfolder) == 0 &&
        read_file(earlier.path, SIZE_MAX) == content)
      return &earlier;
  return nullptr;
}

void ClassFolders::copy(const std::string& input, const std::vector<int>& classes) {
  const std::string content = content_of_image_file(input);
  std::error_code error;
  if (const EarlierCopy* earlier = find_outside(classes, content)) {
    for (; !made_.empty(); made_.pop_back()) remove(made_.back(), error);
    fail("{} does not belong in {}, where an earlier sorting put it; sort into a new folder", input,
         subfolders_[earlier->subfolder].string());
  }
  const bool may_be_undone = !earlier_by_size_.empty() || !earlier_by_hash_.empty();
  for (const int c : classes) {
    const std::filesystem::path& subfolder = subfolders_.at(c);
    if (create_directories(subfolder, error) && may_be_undone) made_.push_back(subfolder);
    if (error)
      fail(ErrorKind::io, "cannot make the folder {}: {}; choose another", subfolder.string(),
           error.message());
    const auto place = place_for(subfolder / std::filesystem::path(input).filename(), content);
    if (place.empty()) continue;
    replace_file(place, content);
    if (may_be_undone) made_.push_back(place);
  }
}

}  // namespace convlet
