#include <algorithm>
#include <utility>

#include "data/classes.h"
#include "data/readers/image_file.h"
#include "data/readers/readers.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// Links are followed, as sets are often put together with them, but not back to a folder `above`.
void add_images(const Listing& listing, const std::string& label, std::vector<fs::path> above,
                Source& source) {
  for (const std::string& name : listing.files) {
    std::string path = (listing.folder / name).string();
    if (!is_image_file(path)) {
      source.skipped.push_back({std::move(path), "it is not an image"});
      continue;
    }
    source.files.push_back(std::move(path));
    source.labels.add(label);
  }
  std::error_code ignored;
  above.push_back(fs::canonical(listing.folder, ignored));
  for (const std::string& name : listing.folders) {
    const fs::path folder = listing.folder / name;
    if (std::ranges::any_of(above, [real = fs::canonical(folder, ignored)](const fs::path& seen) {
          return !real.empty() && std::ranges::mismatch(real, seen).in1 == real.end();
        }))
      continue;
    const std::size_t before = source.files.size();
    add_images(Listing(folder), label.empty() ? name : label, above, source);
    if (label.empty() && source.files.size() == before)
      source.skipped.push_back({folder.string(), "it has no images, so it is not a class"});
  }
}

Source class_folders(Listing listing) {
  if (listing.files.empty() && listing.folders.size() == 1 &&
      listing.folders[0] == listing.folder.filename())
    listing = Listing(listing.folder / listing.folders[0]);  // as in train/train/cat
  listing.folders = Classes::sorted(std::move(listing.folders)).names;
  Source source{listing.folder.string(),
                "put the images of each class in a subfolder, or list them in a path,label file"};
  add_images(listing, "", {}, source);
  return source;
}

/// A class may be called "train" too, but then it holds images and has other classes beside it.
bool holds_splits(const Listing& listing) {
  const auto is_split = [](const std::string& name) { return split_named(name).has_value(); };
  if (!listing.folders.empty() && std::ranges::all_of(listing.folders, is_split)) return true;
  return std::ranges::any_of(listing.folders, [&](const std::string& name) {
    if (split_named(name) != Split::train) return false;
    const Listing inner(listing.folder / name);
    return !inner.folders.empty() && std::ranges::none_of(inner.files, has_image_name);
  });
}

}  // namespace

Sources find_image_folders(const Listing& listing) {
  Sources sources;
  if (!holds_splits(listing)) {
    if (Source source = class_folders(listing); !source.files.empty())
      sources[Split::train] = std::move(source);
    return sources;
  }
  std::vector<SkippedFile> others;
  for (const std::string& name : listing.folders) {
    const fs::path folder = listing.folder / name;
    const std::optional<Split> split = split_named(name);
    if (!split)
      others.push_back({folder.string(), "it is not named as a train, validation or test split"});
    else if (Source source = class_folders(Listing(folder)); source.files.empty())
      others.push_back({folder.string(), "it has no images"});
    else
      sources.add(*split, std::move(source), listing.folder.string());
  }
  for (std::optional<Source>& source : sources.splits)
    if (source) std::ranges::copy(std::exchange(others, {}), std::back_inserter(source->skipped));
  return sources;
}

}  // namespace convlet
