#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "convlet/files.h"

namespace convlet {

/// The size of a file. Fails with the cause if it is missing or a folder.
std::size_t checked_file_size(const std::filesystem::path& path);

/// The whole of a file. Fails before reading if it has more than `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

/// If a file's first bytes show a failed download, says so and what to do. Otherwise empty.
std::string_view failed_download(std::string_view start);

}  // namespace convlet
