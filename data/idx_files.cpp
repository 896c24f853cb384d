#include "data/idx_files.h"

#include <algorithm>
#include <map>
#include <vector>

#include "convlet/dataset.h"
#include "data/samples/digits.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

std::string lower_name(const fs::path& path) { return lower_case(path.filename().string()); }

bool has_idx_name(const fs::path& path) {
  const std::string name = lower_name(path);
  return contains(name, "ubyte") || contains(name, "-idx") || contains(name, ".idx") ||
         contains(name, "_idx");
}

/// The files of one split, which share what comes before "images" and "labels" in their names.
struct Paths {
  fs::path images;
  fs::path labels;
};

/// Kaggle puts each file in a folder of its own name, and torchvision puts them all in raw/.
std::map<std::string, Paths> list_by_prefix(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (entry.depth() > 0 || is_clutter(path) || !(has_idx_name(path) || lower_name(path) == "raw"))
      entry.disable_recursion_pending();
    std::error_code ignored;
    if (!is_clutter(path) && has_idx_name(path) && !entry->is_directory(ignored))
      files.push_back(path);
  }
  if (error) fail("cannot list {}: {}; check its permissions", folder.string(), error.message());
  std::ranges::sort(files);  // of a plain and a gzipped copy, the plain one comes first

  std::map<std::string, Paths> found;
  for (const fs::path& file : files) {
    const std::string name = lower_name(file);
    for (const auto& [word, slot] :
         {std::pair{"images", &Paths::images}, {"labels", &Paths::labels}})
      if (contains(name, word)) {
        fs::path& path = found[name.substr(0, name.rfind(word))].*slot;
        if (path.empty()) path = file;
      }
  }
  return found;
}

IdxPair openers(const Paths& paths) {
  const auto opener = [](const fs::path& path) -> Opener {
    if (path.empty()) return {};
    return [path] { return ByteStream::open(path); };
  };
  return {opener(paths.images), opener(paths.labels)};
}

Split split_named(const std::string& prefix) {
  if (contains(prefix, "train")) return Split::train;
  if (contains(prefix, "t10k") || contains(prefix, "test")) return Split::test;
  return contains(prefix, "val") ? Split::validation : Split::train;
}

IdxFiles files_in_folder(const fs::path& folder) {
  IdxFiles files;
  std::array<fs::path, 3> taken;
  for (const auto& [prefix, paths] : list_by_prefix(folder)) {
    if (paths.images.empty())
      fail("{} has no file of images beside it; add the one with 'images' in its name",
           paths.labels.string());
    const auto split = static_cast<std::size_t>(split_named(prefix));
    if (!taken[split].empty())
      fail("{} holds more than one data set ({} and {}); give each a folder of its own",
           folder.string(), taken[split].filename().string(), paths.images.filename().string());
    taken[split] = paths.images;
    files[split] = openers(paths);
  }
  return files;
}

IdxFiles single_file(const fs::path& file) {
  const std::string name = lower_name(file);
  const auto beside = list_by_prefix(file.parent_path() / ".");
  const auto pair = beside.find(name.substr(0, name.rfind("images")));
  return {openers({file, pair != beside.end() ? pair->second.labels : fs::path()})};
}

IdxFiles built_in_digits() {
  const auto opener = [](std::span<const std::uint8_t> bytes) -> Opener {
    return [bytes] { return ByteStream::from_gzip("digits", bytes); };
  };
  return {IdxPair{opener(digits::train_images), opener(digits::train_labels)},
          {},
          {opener(digits::test_images), opener(digits::test_labels)}};
}

}  // namespace

bool is_clutter(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name == "__MACOSX";
}

IdxFiles find_idx_files(const std::string& source) {
  if (source == "digits") return built_in_digits();
  std::error_code error;
  const fs::file_status status = fs::status(source, error);
  if (error)
    fail("cannot open {}: {}; check the path, or try the built-in data set 'digits'", source,
         error.message());
  if (fs::is_directory(status)) return files_in_folder(source);
  return has_idx_name(source) ? single_file(source) : IdxFiles{};
}

}  // namespace convlet
