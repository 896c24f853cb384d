// Finds the IDX files of a data set, under the names and in the folders that downloads arrive in.
#include <map>

#include "app/datasets/layouts/arrays.h"
#include "app/datasets/layouts/readers.h"
#include "app/formats/data_file.h"
#include "data/samples/digits.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr const char* how_to_label = "put the file with 'labels' in its name beside it";

std::string lower_name(const fs::path& path) { return lower_case(path.filename().string()); }

/// The two files of one split. Their names have the same prefix before "images" and "labels".
struct Pair {
  fs::path images;
  fs::path labels;
};

/// Kaggle puts each file in a folder of its own name, and torchvision puts them all in raw/.
std::map<std::string, Pair> list_by_prefix(const Listing& listing) {
  std::map<std::string, Pair> found;
  // Of a plain and a gzipped copy, the plain one comes first.
  const auto add_files = [&](const Listing& from) {
    for (const std::string& file : from.files)
      for (const auto& [word, slot] :
           {std::pair{"images", &Pair::images}, {"labels", &Pair::labels}})
        if (const std::string name = lower_case(file); contains(name, word) && has_idx_name(name))
          if (fs::path& path = found[name.substr(0, name.rfind(word))].*slot; path.empty())
            path = from.folder / file;
  };
  add_files(listing);
  for (const std::string& folder : listing.folders)
    if (has_idx_name(folder) || lower_case(folder) == "raw")
      add_files(Listing(listing.folder / folder));
  return found;
}

Source source_of(const Pair& pair) {
  const auto opener = [](const fs::path& path) -> ArrayOpener {
    return [path] { return open_idx(open_unpacked(path)); };
  };
  Source source = array_source(pair.images.string(), opener(pair.images),
                               pair.labels.empty() ? nullptr : opener(pair.labels), how_to_label);
  source.emnist = lower_name(pair.images).starts_with("emnist");
  return source;
}

}  // namespace

bool has_idx_name(const fs::path& path) {
  const std::string name = lower_name(path);
  return contains(name, "ubyte") || contains(name, "-idx") || contains(name, ".idx") ||
         contains(name, "_idx");
}

Sources find_idx(const Listing& listing) {
  Sources sources;
  for (const auto& [prefix, pair] : list_by_prefix(listing)) {
    if (pair.images.empty())
      fail("{} has no file of images beside it; add the one with 'images' in its name",
           pair.labels.string());
    sources.add(contains(prefix, "t10k") ? Split::test : split_named(prefix).value_or(Split::train),
                source_of(pair), listing.folder.string());
  }
  return sources;
}

Source idx_file(const fs::path& path) {
  const std::string name = lower_name(path);
  return source_of(
      {path,
       list_by_prefix(Listing(path.parent_path()))[name.substr(0, name.rfind("images"))].labels});
}

Sources built_in_digits() {
  const auto opener = [](std::span<const std::uint8_t> bytes) -> ArrayOpener {
    return [bytes] { return open_idx(ByteStream::from_gzip("digits", bytes)); };
  };
  Sources sources;
  sources[Split::train] =
      array_source("digits", opener(digits::train_images), opener(digits::train_labels), "");
  sources[Split::test] =
      array_source("digits", opener(digits::test_images), opener(digits::test_labels), "");
  return sources;
}

}  // namespace convlet
