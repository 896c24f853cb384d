/// Sorting image files into a subfolder for each class.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace convlet {

/// No file is ever replaced. An identical copy is skipped, and a different file with the same name
/// is saved as "name (2).jpg".
class ClassFolders {
 public:
  /// Each class gets a subfolder of its own, even where two names differ only in characters that a
  /// folder's name cannot have.
  ClassFolders(const std::filesystem::path& folder, const std::vector<std::string>& classes);

  /// The index that stands for images which are unlike all the classes.
  int unknown() const { return referred() - 1; }
  /// The index that stands for images on which the model abstains.
  int referred() const { return static_cast<int>(subfolders_.size()) - 1; }
  /// Copies the image into the subfolder of each of `classes`. Fails if an earlier sorting put it
  /// into another subfolder, since the folders would then give two answers for one image.
  void copy(const std::string& input, const std::vector<int>& classes);

 private:
  /// The files with the same name in one subfolder, and their copy numbers.
  struct Namesakes {
    int count = 0;
    std::multimap<std::size_t, int> number_by_hash{};
  };

  /// Whether `path`, or one of its numbered copies, has this content.
  bool holds(const std::filesystem::path& path, const std::string& content);

  std::vector<std::filesystem::path> subfolders_;
  std::vector<int> used_before_;  ///< the subfolders that were there at the start
  std::map<std::filesystem::path, Namesakes> namesakes_;
};

}  // namespace convlet
