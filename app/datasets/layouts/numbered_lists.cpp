// CUB-200's lists, whose rows start with an image's number: images.txt gives its path, and
// train_test_split.txt a 1 if it is for training.
#include <map>

#include "app/datasets/layouts/readers.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Calls visit(number, rest of the line).
void for_each_numbered(const fs::path& path, const auto& visit) {
  const std::string text = read_data_file(path, 256 << 20);
  for (std::size_t end = 0, start = text.starts_with("\xEF\xBB\xBF") ? 3 : 0; start < text.size();
       start = end + 1) {
    end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::string_view line = trimmed(std::string_view(text).substr(start, end - start));
    const std::size_t blank = std::min(line.find_first_of(" \t"), line.size());
    if (!line.empty())
      visit(std::string(line.substr(0, blank)), std::string(trimmed(line.substr(blank))));
  }
}

}  // namespace

Sources find_numbered_lists(const Listing& listing, const Search& search) {
  const fs::path images = listing.folder / "images.txt";
  const fs::path splits = listing.folder / "train_test_split.txt";
  if (!is_data_file(images) || !is_data_file(splits)) return {};

  std::map<std::string, std::string> is_training;
  for_each_numbered(splits, [&](const auto& id, const auto& flag) { is_training[id] = flag; });
  const fs::path root =
      is_data_folder(listing.folder / "images") ? listing.folder / "images" : listing.folder;
  Sources sources;
  for_each_numbered(images, [&](const std::string& id, const std::string& path) {
    stop_if_asked(search.options.should_stop);
    if (!is_one_of(is_training[id], {"0", "1"}))
      fail("{} has no 0 or 1 for the image {}; give every image of images.txt a line",
           splits.string(), printable(id));
    if (!contains(path, "/"))
      fail("{} gives the image {} no class folder; write its path as class/name", images.string(),
           printable(id));
    std::optional<Source>& source = sources[is_training[id] == "1" ? Split::train : Split::test];
    if (!source)
      source = {.name = images.string(),
                .how_to_label = "",
                .layout = "class folders, split by train_test_split.txt",
                .data_files = {images, splits}};
    source->add((root / path).string(), fs::path(path).parent_path().filename().string());
  });
  return sources;
}

}  // namespace convlet
