// The one way that readers get at a data file, whether it lies on disk or inside an archive, where
// its path is as in photos.zip/cat/1.jpg. All of it may be called from many threads at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace convlet {

/// The whole file. Fails before reading if it has more than `limit` bytes.
std::string read_data_file(const std::filesystem::path& path, std::size_t limit);
/// Its first `size` bytes, or all that it has. ByteStream::open reads on from there.
std::string start_of_data_file(const std::filesystem::path& path, std::size_t size);

bool is_data_file(const std::filesystem::path& path);
bool is_data_folder(const std::filesystem::path& path);

/// What is in a folder, in order, without hidden files and what operating systems leave about.
struct Listing {
  explicit Listing(std::filesystem::path path);

  std::filesystem::path folder;
  std::vector<std::string> files;  // their names alone
  std::vector<std::string> folders;
};

}  // namespace convlet
