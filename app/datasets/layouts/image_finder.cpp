#include "app/datasets/layouts/image_finder.h"

#include <algorithm>
#include <tuple>

#include "app/formats/csv.h"
#include "app/formats/image_file.h"
#include "app/samples/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Limits the search, since a table may be in a huge folder such as the user's home.
constexpr int max_searched_folders = 100'000;

std::string image_suffix(const std::string& name) {
  return names_an_image(name) ? lower_case(name.substr(name.rfind('.'))) : "";
}

/// The path reversed, so that paths with the same ending are adjacent when sorted.
std::string search_key(const std::string& name) {
  std::string key =
      lower_case(composed('/' + name.substr(0, name.size() - image_suffix(name).size())));
  std::ranges::reverse(key);
  return key;
}

/// Higher for a folder that is more likely to hold the images themselves.
int likelihood(const std::string& path, const std::string& table) {
  const std::string folder = lower_case(path.substr(0, path.rfind('/') + 1));
  if (contains(folder, "mask") || contains(folder, "thumb")) return 0;
  if (folder.empty()) return 4;
  if (folder == table + '/') return 3;
  return contains(folder, "image") || contains(folder, "img") ? 2 : 1;
}

}  // namespace

bool holds_tables(const fs::path& folder) {
  return is_one_of(lower_case(folder.filename().string()),
                   {"annotations", "meta", "metadata", "labels", "lists", "splits"});
}

ImageFinder::ImageFinder(fs::path folder, const Search& search)
    : folder_(std::move(folder)),
      root_(holds_tables(folder_) ? folder_.parent_path() : folder_),
      root_name_(fs::absolute(root_ / "x").lexically_normal().parent_path().filename().string()),
      search_(search) {}

std::optional<std::string> ImageFinder::at_path(const std::string& cell) const {
  std::string with_slashes = cell;
  std::ranges::replace(with_slashes, '\\', '/');
  for (const fs::path& path : {folder_ / cell, folder_ / with_slashes})
    if (is_data_file(path)) return path.string();
  return std::nullopt;
}

std::span<const ImageFinder::Image> ImageFinder::ending_with(const std::string& name) {
  if (!index_) {
    index_.emplace();
    int folders = 0;
    const auto add_images = [&](const Listing& listing) {
      std::string inner = listing.folder.generic_string().substr(root_.generic_string().size());
      inner.erase(0, inner.find_first_not_of('/'));
      const std::optional<Split> split = split_named(inner);
      for (const std::string& file : listing.files)
        if (contains(file, ".") ? has_image_name(file) : is_image_file(listing.folder / file)) {
          std::string path = inner.empty() ? file : fmt::format("{}/{}", inner, file);
          index_->push_back({search_key(path), std::move(path), split});
        }
      return ++folders < max_searched_folders;
    };
    walk_folders(root_, search_, add_images, true);
    std::ranges::stable_sort(*index_, {}, &Image::key);
  }
  const std::string key = search_key(name);
  const auto first = std::ranges::lower_bound(*index_, key, {}, &Image::key);
  return {first, std::partition_point(first, index_->end(), [&](const Image& image) {
            return image.key.starts_with(key);
          })};
}

std::span<const ImageFinder::Image> ImageFinder::fitting(std::string name) {
  std::ranges::replace(name, '\\', '/');
  while (name.starts_with("./") || name.starts_with("../")) name.erase(0, name.find('/') + 1);
  // If the path is from another machine or starts above this folder, drop its leading folders.
  const bool foreign = name.starts_with('/') || contains(name, ":/");
  while (!name.empty()) {
    if (const auto images = ending_with(name); !images.empty()) return images;
    const std::size_t slash = name.find('/');
    if (slash == std::string::npos || (!foreign && !contains('/' + name, '/' + root_name_ + '/')))
      break;
    name.erase(0, slash + 1);
  }
  return {};
}

bool ImageFinder::knows(const std::string& cell) {
  if (cell.empty() || cell.size() > 4096) return false;
  const std::optional<std::string> path = at_path(cell);
  return path ? is_image_file(*path) : !fitting(cell).empty();
}

std::optional<std::string> ImageFinder::find(const std::string& cell, const Hints& hints) {
  if (cell.size() > 4096) return std::nullopt;
  if (auto path = at_path(cell)) return path;
  std::span<const Image> images = fitting(cell);
  if (images.size() > 1 && !hints.label.empty())
    if (const auto of_class = ending_with(hints.label + '/' + cell); !of_class.empty())
      images = of_class;

  const std::string suffix = image_suffix(cell);
  const auto rank = [&](const Image& image) {
    return std::tuple(image.split == hints.split, !image.split, contains(image.path, cell),
                      likelihood(image.path, hints.table), image.path.ends_with(".jpg"));
  };
  std::vector<const Image*> best;
  for (const Image& image : images) {
    if (!suffix.empty() && image_suffix(image.path) != suffix) continue;
    if (!best.empty() && image.split && best[0]->split && image.split != best[0]->split)
      splits_share_names_ = true;
    if (!best.empty() && rank(image) > rank(*best[0])) best.clear();
    if (best.empty() || rank(image) == rank(*best[0])) best.push_back(&image);
  }
  // If the splits reuse file names, test/7.png must not replace a missing train/7.png.
  if (best.empty() || (splits_share_names_ && best[0]->split.value_or(hints.split) != hints.split))
    return std::nullopt;

  const auto path_of = [&](const Image* image) {
    return root_ / fs::path(image->path).make_preferred();
  };
  const auto bytes_of_image = [&](const Image* image) {
    return read_data_file(path_of(image), 256 << 20);
  };
  for (const Image* other : std::span(best).subspan(1))
    if (bytes_of_image(other) != bytes_of_image(best[0]))
      fail("'{}' in a table could be {} or {}; write its folder before it", printable(cell),
           path_of(best[0]).string(), path_of(other).string());
  return path_of(best[0]).string();
}

}  // namespace convlet
