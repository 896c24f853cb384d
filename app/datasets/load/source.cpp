#include "app/datasets/load/source.h"

#include <algorithm>

#include "app/datasets/layouts/readers.h"
#include "app/formats/image_file.h"
#include "app/samples/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr int max_wrappers = 4;

Sources described(Sources sources, std::string_view name, const char* layout,
                  std::vector<fs::path> files = {}) {
  for (std::optional<Source>& source : sources.splits) {
    if (!source) continue;
    source->layout_name = name;
    if (source->layout.empty()) source->layout = layout;
  }
  if (Source* first = sources.first())
    std::ranges::move(files, std::back_inserter(first->data_files));
  return sources;
}

/// The matching files in the folder, in raw/ and in subfolders with a matching name.
std::vector<fs::path> files_like(bool (*is_wanted)(const fs::path&), const Listing& listing) {
  std::vector<fs::path> files;
  for (const std::string& name : listing.files)
    if (is_wanted(name)) files.push_back(listing.folder / name);
  for (const std::string& name : listing.folders)
    if (is_wanted(name) || lower_case(name) == "raw") {
      const Listing inner(listing.folder / name);
      for (const std::string& file : inner.files)
        if (is_wanted(file)) files.push_back(inner.folder / file);
    }
  return files;
}

bool has_images_below(const fs::path& folder, const Search& search) {
  bool found = false;
  walk_folders(folder, search, [&](const Listing& inner) {
    found = std::ranges::any_of(inner.files, has_image_name);
    return !found;
  });
  return found;
}

/// Archives are read as folders if they are the only data, like Kaggle's train.zip. An archive
/// beside images is probably a copy of them, and is ignored.
Listing with_archives_opened(const fs::path& folder, Search& search) {
  Listing listing(folder);
  const auto has = [&](const auto& is_wanted) {
    return std::ranges::any_of(listing.files, is_wanted);
  };
  if (!has(has_archive_name) || !listing.folders.empty() || has(has_image_name) ||
      has(has_numpy_name) || has(has_idx_name))
    return listing;
  const bool has_tables =
      has([](const std::string& name) { return has_table_name(name) && !name.ends_with(".txt"); });
  for (const std::string& name : listing.files) {
    if (!has_archive_name(name) || is_data_file(folder / fs::path(name).stem())) continue;
    search.archives.push_back(open_archive(folder / name, search.options.should_stop));
    if (has_tables && !split_named(name) && !has_images_below(folder / name, search))
      search.archives.pop_back();
  }
  return Listing(folder);
}

Sources detect_arrays(const Listing& listing, const Search& search) {
  Sources arrays = find_numpy(listing);
  if (arrays.empty()) return arrays;
  std::vector<fs::path> files;
  const auto add_arrays = [&](const Listing& inner) {
    for (const std::string& name : inner.files)
      if (has_numpy_name(name)) files.push_back(inner.folder / name);
    return true;
  };
  walk_folders(listing.folder, search, add_arrays, true);
  return described(std::move(arrays), "arrays", "NumPy arrays", std::move(files));
}

/// An archive often unpacks into a folder of its own name.
bool only_wraps_a_folder(const Listing& listing) {
  const auto is_data = [](const std::string& name) {
    const bool is_remark = name.ends_with(".txt") && !split_named(name) && !contains(name, "label");
    return has_image_name(name) || has_numpy_name(name) || (has_table_name(name) && !is_remark);
  };
  if (listing.folders.size() != 1 || std::ranges::any_of(listing.files, is_data)) return false;
  const fs::path inner = listing.folder / listing.folders[0];
  return has_archive_name(inner) ||
         std::ranges::none_of(Listing(inner).files,
                              [&](const auto& name) { return is_image_file(inner / name); });
}

Sources find_in_folder(const fs::path& folder, Search& search, int wrappers) {
  const Listing listing = with_archives_opened(folder, search);
  const std::string& wanted = search.options.spec.layout;
  // These layouts are recognized by file names that no other layout uses.
  const auto allows = [&](const char* layout) { return wanted.empty() || wanted == layout; };
  if (Sources found = allows("idx") ? find_idx(listing) : Sources(); !found.empty())
    return described(std::move(found), "idx", "IDX files", files_like(has_idx_name, listing));
  if (Sources found = allows("cifar") ? find_cifar(listing) : Sources(); !found.empty())
    return described(std::move(found), "cifar", "CIFAR batches");
  if (Sources found = allows("numbered_lists") ? find_numbered_lists(listing, search) : Sources();
      !found.empty())
    return described(std::move(found), "numbered_lists", "numbered lists");
  if (wrappers < max_wrappers && only_wraps_a_folder(listing))
    return find_in_folder(folder / listing.folders[0], search, wrappers + 1);
  if (wanted == "arrays") return detect_arrays(listing, search);

  Sources found = find_images_and_tables(listing, search);
  const Source* first = found.first();
  if (!wanted.empty() || found.has_masks() ||
      (first != nullptr && (!first->data_files.empty() || first->labels.names.size() > 1)))
    return found;
  if (Sources arrays = detect_arrays(listing, search); !arrays.empty()) return arrays;
  return found;
}

Sources find_in_file(const fs::path& path, Search& search) {
  if (has_archive_name(path)) {
    search.archives.push_back(open_archive(path, search.options.should_stop));
    return find_in_folder(path, search, 0);
  }
  refuse_containers(path, search);
  if (is_image_file(path)) {
    Source image{path.string(),
                 "put the images of each class in a subfolder, and give the folder above those"};
    image.add(path.string(), "");
    return described({{std::move(image)}}, "image", "an image");
  }
  if (has_numpy_name(path)) {
    std::vector<fs::path> files = files_like(has_numpy_name, Listing(path.parent_path()));
    std::erase_if(files, [&](const fs::path& file) {
      return !split_named(path.stem().string()) ||
             split_named(file.stem().string()) != split_named(path.stem().string());
    });
    files.push_back(path);
    return described(numpy_file(path), "arrays", "NumPy arrays", std::move(files));
  }
  if (has_table_name(path)) return table_file(path, search);
  if (has_idx_name(path))
    return described({{idx_file(path)}}, "idx", "IDX files",
                     files_like(has_idx_name, Listing(path.parent_path())));
  if (looks_like_table(path)) return table_file(path, search);
  const std::string suffix = lower_case(path.extension().string());
  fail("{} is not an image, or data that Convlet reads; {}", path.string(),
       is_one_of(suffix, {".gz", ".xz", ".bz2", ".7z", ".rar"}) ? "unpack it, and give the folder"
       : is_one_of(suffix, {".xlsx", ".xls", ".ods"})           ? "save it as CSV"
       : suffix == ".bin"
           ? "for CIFAR, give the folder that holds this file"
           : "give a folder of images, a zip or tar archive, or an IDX, CSV, .npy or .npz file");
}

/// A path may lead into an archive, as photos.zip/train does.
void open_archives_above(const fs::path& path, Search& search) {
  fs::path above;
  for (const fs::path& part : path.parent_path())
    if (above /= part; has_archive_name(above) && is_data_file(above))
      search.archives.push_back(open_archive(above, search.options.should_stop));
}

Sources find_anywhere(const std::string& source, Search& search) {
  open_archives_above(source, search);
  if (is_data_folder(source)) return find_in_folder(source, search, 0);
  if (source == "digits") return described(built_in_digits(), "idx", "the built-in digits");
  if (Sources published = find_published(source, search.options); !published.empty())
    return described(std::move(published), "idx", "IDX files");
  std::error_code error;
  if (!fs::exists(fs::status(source, error)) && !is_data_file(source))
    fail(
        "cannot open {}: {}; check the path, or name one of the data sets digits, mnist and "
        "fashion-mnist",
        source, search.archives.empty() ? error.message() : "it is not in the archive");
  return find_in_file(source, search);
}

Search search_for(const DatasetOptions& options, Wanted wanted) {
  if (!options.target.empty() && !options.label_column.empty())
    fail(ErrorKind::option, "{} and {} both name what to predict; leave one out", option("target"),
         option("label_column"));
  return {options, wanted == Wanted::labelled_splits, wanted == Wanted::all_rows};
}

}  // namespace

void Sources::add(Split split, Source source, const std::string& owner) {
  std::optional<Source>& place = (*this)[split];
  if (place)
    fail("{} holds more than one data set ({} and {}); give each a folder of its own", owner,
         fs::path(place->name).filename().string(), fs::path(source.name).filename().string());
  place = std::move(source);
}

Sources find_sources(const std::shared_ptr<const Frame>& table, const DatasetOptions& options,
                     Wanted wanted) {
  return table_in_memory(table, search_for(options, wanted));
}

Sources find_sources(const std::string& source, const DatasetOptions& options, Wanted wanted) {
  Search search = search_for(options, wanted);
  Sources sources = find_anywhere(source, search);
  if (sources.empty()) refuse_containers(source, search);
  if (sources.empty())
    fail(
        "{} has no images; give a folder with a subfolder of images for each class, or with IDX "
        "files, or the path of a table",
        source);
  if (const std::string_view found = sources.first()->layout_name;
      !options.spec.layout.empty() && options.spec.layout != found)
    fail("{} has the layout '{}', but its spec says '{}'; correct the spec", source, found,
         options.spec.layout);
  if (const std::string unit = options.spec.pixels.value_or(PixelSpec{}).unit;
      !unit.empty() && !sources.unit.empty() && sources.unit != unit)
    fail(
        "{} holds {}, but the model was trained on {}; give images of the same kind, or import "
        "both sets with --no-window",
        source, printable(sources.unit), printable(unit));
  const bool from_table = std::ranges::any_of(
      sources.splits, [](const auto& split) { return split && split->from_table; });
  for (const auto& [name, column] : {std::pair{"label_column", options.label_column},
                                     {"image_column", options.image_column},
                                     {"target", options.target.empty() ? "" : options.target[0]}})
    if (!column.empty() && !from_table && search.wants_labels)
      fail(ErrorKind::option,
           "{} has no table with the column '{}'; give the table's path, or leave out {}", source,
           printable(column), option(name));
  sources.archives = std::move(search.archives);
  return sources;
}

}  // namespace convlet
