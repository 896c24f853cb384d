#include "data/source.h"

#include <algorithm>

#include "data/readers/image_file.h"
#include "data/readers/readers.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr int max_wrappers = 4;

std::size_t class_count(const Sources& sources) {
  for (const auto& source : sources.splits)
    if (source) return source->labels.names.size();
  return 0;
}

/// Such as train.csv and mnist_test.csv, but not train_log.csv. With `listed`, also labels.csv.
Sources find_tables(const Listing& listing, bool listed) {
  Sources sources;
  for (const std::string& name : listing.files) {
    const std::vector<std::string> words = words_of(name.substr(0, name.find('.')));
    if (!has_table_name(name) || words.empty() || name.ends_with(".txt")) continue;
    const fs::path path = listing.folder / name;
    if (listed && words.size() == 1 && is_one_of(words[0], {"labels", "manifest"}))
      return table_file(path);
    if (const auto split = split_named(words.back()))
      for (auto& source : table_file(path).splits)
        if (source) sources.add(*split, std::move(*source), listing.folder.string());
  }
  return sources;
}

Sources find_in_folder(const fs::path& folder, int wrappers) {
  const Listing listing(folder);
  for (const auto find : {find_idx, find_cifar})
    if (Sources sources = find(listing); !sources.empty()) return sources;

  // An archive often unpacks into a folder of its own name.
  if (listing.folders.size() == 1 && wrappers < max_wrappers &&
      std::ranges::none_of(listing.files, [](const auto& name) {
        return has_image_name(name) || has_numpy_name(name) ||
               (has_table_name(name) && !name.ends_with(".txt"));
      })) {
    const fs::path inner = folder / listing.folders[0];
    if (std::ranges::none_of(Listing(inner).files,
                             [&](const auto& name) { return is_image_file(inner / name); }))
      return find_in_folder(inner, wrappers + 1);
  }

  Sources folders = find_image_folders(listing);
  const bool labelled = class_count(folders) > 1;
  if (labelled && std::ranges::any_of(listing.folders, [](const auto& name) {
        return split_named(name).has_value();
      }))
    return folders;
  if (Sources tables = find_tables(listing, !labelled); !tables.empty()) return tables;
  if (labelled) return folders;
  Sources arrays = find_numpy(listing);
  return arrays.empty() ? folders : arrays;
}

Sources find_in_file(const fs::path& path) {
  if (is_image_file(path))
    return {{Source{path.string(),
                    "put the images of each class in a subfolder, and give the folder above those",
                    {path.string()}}}};
  if (has_numpy_name(path)) return numpy_file(path);
  if (has_table_name(path)) return table_file(path);
  if (has_idx_name(path)) return {{idx_file(path)}};
  const std::string suffix = lower_case(path.extension().string());
  fail("{} is not an image, or data that Convlet reads; {}", path.string(),
       is_one_of(suffix, {".zip", ".tar", ".gz", ".tgz", ".xz", ".7z", ".rar"})
           ? "unpack it, and give the folder"
       : is_one_of(suffix, {".xlsx", ".xls", ".ods"}) ? "save it as CSV"
       : suffix == ".bin" ? "for CIFAR, give the folder that holds this file"
                          : "give a folder of images, or an IDX, CSV, .npy or .npz file");
}

}  // namespace

void Labels::add(std::string_view name) {
  if (name.empty()) return of_image.push_back(none);
  auto found = index_of_.find(name);
  if (found == index_of_.end()) {
    found = index_of_.emplace(name, names.size()).first;
    names.emplace_back(name);
  }
  of_image.push_back(found->second);
}

void Sources::add(Split split, Source source, const std::string& owner) {
  std::optional<Source>& place = (*this)[split];
  if (place)
    fail("{} holds more than one data set ({} and {}); give each a folder of its own", owner,
         fs::path(place->name).filename().string(), fs::path(source.name).filename().string());
  place = std::move(source);
}

Sources find_sources(const std::string& source, const DatasetOptions& options) {
  std::error_code error;
  const fs::file_status status = fs::status(source, error);
  if (!fs::is_directory(status)) {
    if (source == "digits") return built_in_digits();
    if (Sources published = find_published(source, options); !published.empty()) return published;
  }
  if (error)
    fail(
        "cannot open {}: {}; check the path, or name one of the data sets digits, mnist and "
        "fashion-mnist",
        source, error.message());
  Sources sources = fs::is_directory(status) ? find_in_folder(source, 0) : find_in_file(source);
  if (sources.empty())
    fail(
        "{} has no images; give a folder with a subfolder of images for each class, or with IDX "
        "files",
        source);
  return sources;
}

}  // namespace convlet
