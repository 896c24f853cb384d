#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/datasets/layouts/readers.h"

namespace convlet {

/// Whether it is named as a folder of tables about the images beside it, such as "annotations".
bool holds_tables(const fs::path& folder);

/// Resolves a table's image references: as a path relative to its folder, or else as the end of any
/// path below that folder, with or without the file extension.
class ImageFinder {
 public:
  /// Used to choose among images with the same name.
  struct Hints {
    std::string table;  // its name without the suffix, in lower case
    Split split = Split::train;
    std::string label{};
  };

  ImageFinder(fs::path folder, const Search& search);
  /// For a table in memory, which has no folder, so only full paths are resolved.
  explicit ImageFinder(const Search& search) : search_(search), index_(std::in_place) {}

  /// Fails if several different images fit equally well.
  std::optional<std::string> find(const std::string& cell, const Hints& hints);
  /// Whether any image fits.
  bool knows(const std::string& cell);

 private:
  struct Image {
    std::string key;   // see search_key
    std::string path;  // from the root, with slashes
    std::optional<Split> split;
  };

  std::optional<std::string> at_path(const std::string& cell) const;
  std::span<const Image> ending_with(const std::string& name);
  std::span<const Image> fitting(std::string name);

  fs::path folder_;
  fs::path root_;  // of the search
  std::string root_name_;
  const Search& search_;
  std::optional<std::vector<Image>> index_;  // sorted by key, when it is first needed
  bool splits_share_names_ = false;
};

}  // namespace convlet
