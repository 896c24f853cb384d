// The one way that readers get at a data file, whether it lies on disk or inside an archive, where
// its path is as in photos.zip/cat/1.jpg. All of it may be called from many threads at once.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "app/formats/name_list.h"
#include "data/byte_stream.h"

namespace convlet {

/// The whole file. Fails before reading if it has more than `limit` bytes.
std::string read_data_file(const std::filesystem::path& path, std::size_t limit);
/// Its first `size` bytes, or all that it has.
std::string start_of_data_file(const std::filesystem::path& path, std::size_t size);

std::size_t data_file_size(const std::filesystem::path& path);
/// Its bytes as they are, `packed_bytes` of them.
ByteStream open_data_file(const std::filesystem::path& path);
/// The same, but a gzipped file is unpacked on the way.
ByteStream open_unpacked(const std::filesystem::path& path);

bool has_archive_name(const std::filesystem::path& path);
/// While the result lives, the zip or tar file at `path` is a folder to all that is declared here.
std::shared_ptr<const void> open_archive(const std::filesystem::path& path,
                                         const std::function<bool()>& should_stop = {});
/// The archive that holds the file, or else the file itself.
std::filesystem::path path_on_disk(const std::filesystem::path& path);
/// Adds that to the list, unless it is the last there.
void add_path_on_disk(const std::filesystem::path& path, std::vector<std::string>& list);

bool is_data_file(const std::filesystem::path& path);
bool is_data_folder(const std::filesystem::path& path);

/// What is in a folder, in order, without hidden files and what operating systems leave about.
struct Listing {
  explicit Listing(std::filesystem::path path);

  std::filesystem::path folder;
  NameList files;  // their names alone
  std::vector<std::string> folders;
};

}  // namespace convlet
