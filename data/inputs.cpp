#include "data/inputs.h"

#include <algorithm>
#include <filesystem>

#include "data/dataset_impl.h"
#include "data/idx.h"
#include "data/idx_files.h"
#include "data/image_file.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> images_in_folder(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (is_clutter(entry->path()))
      entry.disable_recursion_pending();
    else if (std::error_code ignored;
             has_image_name(entry->path()) && !entry->is_directory(ignored))
      files.push_back(entry->path());
  }
  if (error) fail("cannot list {}: {}; check its permissions", folder.string(), error.message());
  if (files.empty())
    fail("{} has no images; give a folder with image or IDX files", folder.string());
  std::ranges::sort(files);
  return files;
}

/// Empty if the input is not IDX data.
Opener idx_images(const std::string& input, std::optional<Split> wanted) {
  if (std::error_code ignored; has_image_name(input) && !fs::is_directory(input, ignored))
    return {};
  const IdxFiles files = find_idx_files(input);
  for (const Split split : splits_to_judge_on) {
    if (!files[static_cast<std::size_t>(split)].images) continue;
    const auto chosen = static_cast<std::size_t>(wanted.value_or(split));
    if (!files[chosen].images)
      fail("{} has no {} split; choose another", input, split_names[chosen]);
    return files[chosen].images;
  }
  return {};
}

}  // namespace

void check_shape(const std::string& source, ImageShape found, ImageShape wanted) {
  if (found != wanted)
    fail(
        "{} has images of {}, but the model takes {}; use data of that shape, or train a model on "
        "this data",
        source, found.to_string(), wanted.to_string());
}

NamedImages read_inputs(const std::vector<std::string>& inputs, ImageShape shape,
                        std::optional<Split> split) {
  NamedImages all{{shape}};
  for (const std::string& input : inputs) {
    if (const Opener open = idx_images(input, split)) {
      const Images images = read_idx_images(open());
      check_shape(input, images.shape, shape);
      all.images.pixels.insert(all.images.pixels.end(), images.pixels.begin(), images.pixels.end());
      for (int i = 0; i < images.count(); ++i) all.names.push_back(fmt::format("{}[{}]", input, i));
      continue;
    }
    std::error_code ignored;
    for (const fs::path& file : fs::is_directory(input, ignored) ? images_in_folder(input)
                                                                 : std::vector<fs::path>{input}) {
      append_image_file(file, all.images);
      all.names.push_back(file.string());
    }
  }
  return all;
}

}  // namespace convlet
