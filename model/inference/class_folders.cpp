// Sorting image files into class folders.
#include <algorithm>

#include "convlet/predict.h"
#include "data/readers/data_file.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"

namespace convlet {
namespace {

/// A class may have any name, but its folder must stay in its place, on every system.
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

}  // namespace

void copy_into_class_folder(const std::string& input, const std::filesystem::path& folder,
                            const std::string& class_name) {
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
  const std::string content = read_data_file(input, SIZE_MAX);
  const std::filesystem::path place = folder / folder_name(class_name);
  std::filesystem::create_directories(place, error);
  if (error)
    fail(ErrorKind::io, "cannot make the folder {}: {}; choose another", place.string(),
         error.message());

  const std::filesystem::path name = std::filesystem::path(input).filename();
  std::filesystem::path target = place / name;
  for (int number = 2; std::filesystem::exists(std::filesystem::symlink_status(target, error));
       ++number) {
    if (std::filesystem::file_size(target, error) == content.size() &&
        read_file(target, SIZE_MAX) == content)
      return;
    target =
        place / fmt::format("{} ({}){}", name.stem().string(), number, name.extension().string());
  }
  replace_file(target, content);
}

}  // namespace convlet
