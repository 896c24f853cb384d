// Tells images from labels, and split from split, by the names of arrays and of their files.
#include <unzip.h>

#include <algorithm>
#include <memory>

#include "data/readers/arrays.h"
#include "data/readers/readers.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_arrays = 1000;

enum class Role : std::uint8_t { unknown, images, labels };

struct NamedArray {
  std::string name;  // for messages
  ArrayOpener open;
  Role role;
  std::optional<Split> split;
};

Role role_named(std::string_view name) {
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

[[noreturn]] void damaged(const fs::path& path) {
  fail("{} is cut short or damaged: it is not a whole zip archive; copy or download it again",
       path.string());
}

std::shared_ptr<void> open_zip(const fs::path& path) {
  if (const auto cause = failed_download(File::open(path).text(0, 32)); !cause.empty())
    fail("{}: {}", path.string(), cause);
  unzFile zip = unzOpen64(path.string().c_str());
  if (zip == nullptr) damaged(path);
  return {zip, unzClose};
}

ByteStream open_member(const fs::path& path, const std::string& name, unz64_file_pos place) {
  const std::shared_ptr<void> zip = open_zip(path);
  if (unzGoToFilePos64(zip.get(), &place) != UNZ_OK || unzOpenCurrentFile(zip.get()) != UNZ_OK)
    damaged(path);
  return {name, File::open(path).size(), [zip, path](std::span<std::uint8_t> buffer) {
            std::size_t done = 0;
            for (int count = 1; count > 0 && done < buffer.size(); done += count) {
              count = unzReadCurrentFile(zip.get(), &buffer[done],
                                         std::min<std::size_t>(buffer.size() - done, 1 << 30));
              if (count < 0 || (count == 0 && unzCloseCurrentFile(zip.get()) != UNZ_OK))
                damaged(path);
            }
            return done;
          }};
}

std::vector<NamedArray> arrays_in(const fs::path& path) {
  const std::string stem = path.stem().string();
  if (lower_case(path.extension().string()) == ".npy")
    return {{path.string(), [path] { return read_npy_header(ByteStream::open(path)); },
             role_named(stem), split_named(stem)}};

  std::vector<NamedArray> arrays;
  const std::shared_ptr<void> zip = open_zip(path);
  for (int status = unzGoToFirstFile(zip.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(zip.get())) {
    std::array<char, 256> stored{};
    unz64_file_pos place{};
    if (status != UNZ_OK || unzGetFilePos64(zip.get(), &place) != UNZ_OK ||
        unzGetCurrentFileInfo64(zip.get(), nullptr, stored.data(), stored.size() - 1, nullptr, 0,
                                nullptr, 0) != UNZ_OK)
      damaged(path);
    if (arrays.size() == max_arrays)
      fail("{} holds more than the limit of {} arrays; stack the images into one", path.string(),
           max_arrays);
    std::string key = stored.data();  // not a path: a zip's names may be in any encoding
    key.erase(0, key.rfind('/') + 1);
    if (key.ends_with(".npy")) key.resize(key.size() - 4);
    const std::string name = fmt::format("{}[{}]", path.string(), printable(key));
    const Role role = key == "arr_0"   ? Role::images
                      : key == "arr_1" ? Role::labels
                                       : role_named(key);
    arrays.push_back({name, [=] { return read_npy_header(open_member(path, name, place)); }, role,
                      split_named(key) ? split_named(key) : split_named(stem)});
  }
  if (arrays.size() == 1 && role_named(stem) == Role::labels) arrays[0].role = Role::labels;
  return arrays;
}

Sources pair_up(const std::vector<NamedArray>& arrays, const std::string& owner) {
  Sources sources;
  for (const NamedArray& images : arrays) {
    if (images.role != Role::images) continue;
    const NamedArray* labels = nullptr;
    for (const NamedArray& other : arrays) {
      if (other.role != Role::labels || other.split != images.split) continue;
      if (labels != nullptr)
        fail("both {} and {} could be the labels of {}; keep one of them", labels->name, other.name,
             images.name);
      labels = &other;
    }
    sources.add(
        images.split.value_or(Split::train),
        array_source(images.name, images.open, labels != nullptr ? labels->open : nullptr,
                     "name the images x_train, and save their labels beside them as y_train"),
        owner);
  }
  return sources;
}

}  // namespace

bool has_numpy_name(const fs::path& path) {
  return is_one_of(lower_case(path.extension().string()), {".npy", ".npz"});
}

Sources find_numpy(const Listing& listing) {
  std::vector<NamedArray> arrays;
  for (const std::string& file : listing.files)
    if (has_numpy_name(file))
      for (NamedArray& array : arrays_in(listing.folder / file)) arrays.push_back(std::move(array));
  return pair_up(arrays, listing.folder.string());
}

Sources numpy_file(const fs::path& path) {
  std::vector<NamedArray> arrays = arrays_in(path);
  if (arrays.size() == 1 && arrays[0].role == Role::images) {
    for (const std::string& file : Listing(path.parent_path()).files)
      if (has_numpy_name(file) && role_named(fs::path(file).stem().string()) == Role::labels &&
          split_named(file) == arrays[0].split && arrays[0].split)
        for (NamedArray& array : arrays_in(path.parent_path() / file))
          if (array.role == Role::labels) arrays.push_back(std::move(array));
  }
  if (arrays.size() == 1) arrays[0].role = Role::images;
  // One split, whatever it is called, is all the data there is.
  if (std::ranges::count(arrays, Role::images, &NamedArray::role) == 1) {
    const std::optional<Split> only =
        std::ranges::find(arrays, Role::images, &NamedArray::role)->split;
    std::erase_if(arrays, [&](const NamedArray& array) { return array.split != only; });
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
