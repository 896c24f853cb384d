/// Sorting image files into a subfolder for each class.
#pragma once

#include <cstddef>
#include <cstdint>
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
  /// Copies the image into the subfolder of each of `classes`. If an earlier sorting put it into
  /// another subfolder, the folders would give two answers for one image. The call then removes
  /// all that this object has copied, and fails.
  void copy(const std::string& input, const std::vector<int>& classes);

 private:
  /// The files with the same name in one subfolder, and their copy numbers.
  struct Namesakes {
    int count = 0;
    std::multimap<std::size_t, int> number_by_hash{};
  };
  struct EarlierCopy {
    int subfolder;
    std::filesystem::path path;
  };

  /// The first numbered copy of `path` that does not exist. Empty if one has this content already.
  std::filesystem::path place_for(const std::filesystem::path& path, const std::string& content);
  const EarlierCopy* find_outside(const std::vector<int>& classes, const std::string& content);

  std::vector<std::filesystem::path> subfolders_;
  std::map<std::filesystem::path, Namesakes> namesakes_;
  /// A file that was there at the start is hashed only when an image of the same size is copied.
  std::multimap<std::uintmax_t, EarlierCopy> earlier_by_size_;
  std::multimap<std::size_t, EarlierCopy> earlier_by_hash_;
  std::vector<std::filesystem::path> made_;  ///< kept only if there are earlier copies
};

}  // namespace convlet
