// Thread-safe access to data files, on disk or inside an archive. A member's path looks like
// photos.zip/cat/1.jpg.
#pragma once

#include <cstddef>
#include <cstdint>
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

/// Its bytes as they are, `packed_bytes` of them.
ByteStream open_data_file(const std::filesystem::path& path);
/// The same, but a gzipped file is unpacked on the way.
ByteStream open_unpacked(const std::filesystem::path& path);

/// The CRC-32 of the stream. Reading stops once `limit` bytes are passed.
std::uint32_t stream_checksum(const ByteStream& stream, std::size_t limit = SIZE_MAX);

bool has_archive_name(const std::filesystem::path& path);
/// While the result is alive, the functions in this header treat the archive as a folder.
std::shared_ptr<const void> open_archive(const std::filesystem::path& path,
                                         const std::function<bool()>& should_stop = {});
/// The archive that holds the file, or else the file itself.
std::filesystem::path path_on_disk(const std::filesystem::path& path);
/// Appends path_on_disk(path), unless it equals the list's last entry.
void add_path_on_disk(const std::filesystem::path& path, std::vector<std::string>& list);

bool is_data_file(const std::filesystem::path& path);
bool is_data_folder(const std::filesystem::path& path);

/// A folder's sorted entries, without hidden files and system files such as Thumbs.db.
struct Listing {
  explicit Listing(std::filesystem::path path);

  std::filesystem::path folder;
  NameList files;  // their names alone
  std::vector<std::string> folders;
};

}  // namespace convlet
