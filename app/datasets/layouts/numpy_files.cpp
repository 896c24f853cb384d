// Finds the images, labels and splits among NumPy files, by the names of the arrays and the files.
#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "app/datasets/layouts/arrays.h"
#include "app/datasets/layouts/readers.h"
#include "app/datasets/load/groups.h"
#include "app/formats/data_file.h"
#include "app/samples/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_arrays = 1000;

enum class Role : std::uint8_t { unknown, images, labels, class_names, objective, unit };

struct NamedArray {
  std::string name;  // for messages
  std::function<ByteStream()> stream;
  Role role;
  std::optional<Split> split;
  std::string key;  // its name in an .npz, or its file's

  Array open() const { return read_npy_header(stream()); }
  ArrayOpener opener() const {
    return [*this] { return open(); };
  }
};

Role role_named(std::string_view name) {
  if (name == "convlet_classes") return Role::class_names;
  if (name == "convlet_objective") return Role::objective;
  if (name == "convlet_unit") return Role::unit;
  Role role = Role::unknown;
  for (std::string word : words_of(name)) {
    if (split_named(word))
      std::erase_if(word, [](char c) { return c != 'x' && c != 'y'; });  // as in trainX
    if (is_one_of(word, {"names", "name"})) return Role::unknown;
    if (is_one_of(word, {"y", "labels", "label", "targets", "target"})) role = Role::labels;
    if (role == Role::unknown &&
        is_one_of(word, {"x", "images", "image", "imgs", "data", "inputs"}))
      role = Role::images;
  }
  return role;
}

/// Arrays named as masks are the labels, unless others are.
void take_masks_for_labels(std::vector<NamedArray>& arrays) {
  if (std::ranges::count(arrays, Role::labels, &NamedArray::role) > 0) return;
  for (NamedArray& array : arrays)
    if (std::ranges::any_of(words_of(array.key), is_mask_word) &&
        read_npy_shape(array.stream()).size() > 2)
      array.role = Role::labels;
}

std::vector<NamedArray> arrays_in(const fs::path& path) {
  const std::string stem = path.stem().string();
  if (lower_case(path.extension().string()) == ".npy")
    return {{path.string(), [path] { return open_unpacked(path); }, role_named(stem),
             split_named(stem), stem}};

  std::vector<NamedArray> arrays;
  const std::shared_ptr<const void> archive = open_archive(path);
  for (std::vector<fs::path> folders{path}; !folders.empty();) {
    const Listing listing(folders.back());
    folders.pop_back();
    for (const std::string& folder : listing.folders) folders.push_back(listing.folder / folder);
    for (const std::string& file : listing.files) {
      if (arrays.size() == max_arrays)
        fail("{} holds more than the limit of {} arrays; stack the images into one", path.string(),
             max_arrays);
      const std::string key = file.ends_with(".npy") ? file.substr(0, file.size() - 4) : file;
      const std::string name = fmt::format("{}[{}]", path.string(), printable(key));
      const Role role = key == "arr_0"   ? Role::images
                        : key == "arr_1" ? Role::labels
                                         : role_named(key);
      const auto open = [archive, name, member = listing.folder / file] {
        ByteStream stream = open_data_file(member);
        stream.name = name;
        return stream;
      };
      arrays.push_back(
          {name, open, role, split_named(key) ? split_named(key) : split_named(stem), key});
    }
  }
  if (arrays.size() == 1 && role_named(stem) == Role::labels) arrays[0].role = Role::labels;
  return arrays;
}

std::vector<std::string> read_side_array(const NamedArray& array, std::size_t count) {
  std::vector<std::int64_t> shape = read_npy_shape(array.stream());
  if (shape.size() == 2 && shape[1] == 1) shape.pop_back();
  if (shape.size() != 1) return {};
  try {
    if (std::cmp_equal(shape[0], count)) return read_values(array.open());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::input) throw;
    fail("{}. If it holds no groups, add {}", error.what(), option("group", no_groups));
  }
  if (without_split(array.key) == array_of_groups)
    fail("{} has {} values for {} samples; give each sample its group, or add {}", array.name,
         shape[0], count, option("group", no_groups));
  return {};
}

/// An array that names no split belongs to the training split.
std::vector<SideArray> side_arrays(const std::vector<NamedArray>& arrays, Split split) {
  std::vector<SideArray> found;
  for (const NamedArray& array : arrays)
    if (array.role == Role::unknown && array.split.value_or(Split::train) == split)
      found.push_back({without_split(array.key),
                       [array](std::size_t count) { return read_side_array(array, count); }});
  return found;
}

Sources pair_up(const std::vector<NamedArray>& arrays, const std::string& owner) {
  Sources sources;
  for (const NamedArray& images : arrays) {
    if (images.role == Role::class_names)
      check_class_names(sources.class_names = read_names(images.open()), 1);
    if (images.role == Role::objective)
      for (const ObjectiveKind kind : all_objectives)
        if (read_names(images.open()) == std::vector{to_string(kind)}) sources.objective = kind;
    if (images.role == Role::unit)
      for (const std::string& unit : read_names(images.open())) sources.unit = unit;
    if (images.role != Role::images) continue;
    const NamedArray* labels = nullptr;
    for (const NamedArray& other : arrays) {
      if (other.role != Role::labels || other.split != images.split) continue;
      if (labels != nullptr)
        fail("both {} and {} could be the labels of {}; keep one of them", labels->name, other.name,
             images.name);
      labels = &other;
    }
    Source source =
        array_source(images.name, images.opener(), labels != nullptr ? labels->opener() : nullptr,
                     "name the images x_train, and save their labels beside them as y_train");
    source.side_arrays = side_arrays(arrays, images.split.value_or(Split::train));
    sources.add(images.split.value_or(Split::train), std::move(source), owner);
  }
  return sources;
}

/// Opens an .npy, or an .npz of one array, without keeping the file open in between.
ArrayOpener only_array_in(const fs::path& path) {
  return [path] {
    const std::vector<NamedArray> arrays = arrays_in(path);
    if (arrays.size() != 1)
      fail("{} holds {} arrays, and none is named as images; save them as x_train and y_train",
           path.string(), arrays.size());
    return arrays[0].open();
  };
}

/// Only a one-word name is a split, so that "train station" can be a class.
std::optional<Split> split_called(const std::string& name) {
  return words_of(name).size() == 1 ? split_named(name) : std::nullopt;
}

/// Finds arrays that are labelled by their file or folder name: cat.npy, cat_test.npy, test/cat.npy
/// and cat/1.npy.
class ClassArrayFinder {
 public:
  Sources find(const Listing& top) {
    look_in(top, Split::train, "", 0);
    Sources sources;
    for (const Split split : all_splits) {
      auto& [arrays, files] = found_.at(static_cast<std::size_t>(split));
      if (arrays.empty()) continue;
      // A lone array, such as batch.npy, is no class.
      if (labels_.size() < 2)
        for (ClassArray& array : arrays) array.label.clear();
      Source source = class_arrays_source(top.folder.string(), arrays);
      source.layout = labels_.size() < 2 ? "NumPy arrays" : "NumPy arrays for each class";
      source.data_files = std::move(files);
      sources[split] = std::move(source);
    }
    return sources;
  }

 private:
  void look_in(const Listing& listing, Split split, const std::string& label, int depth) {
    constexpr int max_depth = 3;
    for (const std::string& file : listing.files)
      if (has_numpy_name(file)) add(listing.folder / file, split, label, depth);
    if (depth == max_depth) return;
    // Among many folders, "train" is a class like any other.
    const bool are_splits = std::ranges::all_of(
        listing.folders, [](const std::string& name) { return split_called(name).has_value(); });
    for (const std::string& name : listing.folders)
      look_in(Listing(listing.folder / name),
              are_splits ? split_called(name).value_or(split) : split,
              are_splits || !label.empty() ? label : name, depth + 1);
  }

  void add(const fs::path& path, Split split, std::string label, int depth) {
    const ArrayOpener open = only_array_in(path);
    const std::vector<std::int64_t> shape = open().shape;
    if (shape.size() < 2 && depth == 0)
      fail(
          "{} may hold labels, but no array beside it is named as images; save them as x_train and "
          "y_train",
          path.string());
    const bool is_one_image = label.empty() ? looks_like_one_image(shape) : shape.size() < 4;
    if (label.empty() && !is_one_image) {
      constexpr std::string_view quick_draw = "full_numpy_bitmap_";
      label = path.stem().string();
      if (label.starts_with(quick_draw)) label.erase(0, quick_draw.size());
      const std::size_t cut = label.find_last_of("_-.");
      if (const auto named =
              cut == std::string::npos ? std::nullopt : split_called(label.substr(cut + 1))) {
        split = *named;
        label.resize(cut);
      }
      // Names such as batch_1 and part2 are shards, and not classes.
      if (const std::vector<std::string> words = words_of(label);
          words.size() == 1 && is_one_of(words[0], {"batch", "part", "chunk", "shard"}) &&
          words[0] != lower_case(label))
        label.clear();
    }
    if (!label.empty()) labels_.insert(label);
    auto& [arrays, files] = found_.at(static_cast<std::size_t>(split));
    arrays.push_back({open, std::move(label), is_one_image});
    files.push_back(path);
  }

  std::array<std::pair<std::vector<ClassArray>, std::vector<fs::path>>, 3> found_;
  std::set<std::string> labels_;
};

/// Whether the arrays are named as images and labels. Such names may also be classes (x.npy and
/// y.npy among letters) or single images (image_1.npy).
bool are_named_by_role(const std::vector<NamedArray>& arrays) {
  std::set<std::optional<Split>> with_images;
  bool has_several = false;  // some split has several image arrays
  for (const NamedArray& array : arrays)
    if (array.role == Role::images)
      has_several = !with_images.insert(array.split).second || has_several;
  if (with_images.empty()) return false;
  if (!has_several && std::ranges::count(arrays, Role::unknown, &NamedArray::role) < 2) return true;
  return std::ranges::any_of(arrays, [](const NamedArray& array) {
    return array.role == Role::labels && looks_like_one_image(array.open().shape);
  });
}

}  // namespace

bool has_numpy_name(const fs::path& path) {
  return is_one_of(lower_case(path.extension().string()), {".npy", ".npz"});
}

Sources find_numpy(const Listing& listing) {
  std::vector<NamedArray> arrays;
  std::vector<fs::path> files;
  const auto add_files = [&](const Listing& from, std::optional<Split> split) {
    constexpr std::size_t most_named = 100;  // more files must be one per class or per image
    if (static_cast<std::size_t>(std::ranges::count_if(from.files, has_numpy_name)) > most_named)
      return;
    for (const std::string& file : from.files)
      if (has_numpy_name(file))
        for (NamedArray& array : arrays_in(files.emplace_back(from.folder / file))) {
          if (split) array.split = split;
          arrays.push_back(std::move(array));
        }
  };
  add_files(listing, {});
  // As in train/images.npy and train/labels.npy.
  if (arrays.empty())
    for (const std::string& folder : listing.folders)
      if (const auto split = split_called(folder))
        add_files(Listing(listing.folder / folder), split);
  if (std::ranges::count(arrays, Role::images, &NamedArray::role) > 0)
    take_masks_for_labels(arrays);
  if (!are_named_by_role(arrays)) return ClassArrayFinder().find(listing);
  Sources sources = pair_up(arrays, listing.folder.string());
  sources.first()->data_files = std::move(files);
  return sources;
}

Sources numpy_file(const fs::path& path) {
  std::vector<NamedArray> arrays = arrays_in(path);
  if (arrays.size() == 1 && arrays[0].role == Role::images) {
    for (const std::string& file : Listing(path.parent_path()).files)
      if (has_numpy_name(file) && split_named(file) == arrays[0].split && arrays[0].split) {
        const Role role = role_named(fs::path(file).stem().string());
        const bool is_side_array = role == Role::unknown && file.ends_with(".npy");
        if (role != Role::labels && !is_side_array) continue;
        for (NamedArray& array : arrays_in(path.parent_path() / file))
          if (array.role == role) arrays.push_back(std::move(array));
      }
  }
  if (arrays.size() == 1) arrays[0].role = Role::images;
  if (arrays.size() > 1) take_masks_for_labels(arrays);
  // A file with a single split is read as data without splits, whatever its name.
  if (std::ranges::count(arrays, Role::images, &NamedArray::role) == 1) {
    const std::optional<Split> only =
        std::ranges::find(arrays, Role::images, &NamedArray::role)->split;
    std::erase_if(arrays, [&](const NamedArray& array) {
      const bool fits_any_split = array.role == Role::unknown && !array.split;
      return array.split != only && array.role < Role::class_names && !fits_any_split;
    });
    for (NamedArray& array : arrays) array.split.reset();
  }
  Sources sources = pair_up(arrays, path.string());
  if (!sources.empty()) return sources;
  std::string names;
  for (const NamedArray& array : arrays) names += array.name.substr(path.string().size());
  fail("{} holds the arrays {}, and none is named as images; save them as x_train and y_train",
       path.string(), printable(names, 200));
}

}  // namespace convlet
