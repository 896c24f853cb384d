// Finds the IDX files of a data set, under the names and in the folders that downloads arrive in.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <string>

#include "data/byte_stream.h"

namespace convlet {

/// Opens a file when called. Empty if there is no such file.
using Opener = std::function<ByteStream()>;

struct IdxPair {
  Opener images;
  Opener labels;
};

/// By Split. A single file of images stands for a training split.
using IdxFiles = std::array<IdxPair, 3>;

/// `source` is a built-in's name or a path. All pairs are empty if it is not IDX data.
IdxFiles find_idx_files(const std::string& source);

/// Hidden files, and what macOS adds to archives.
bool is_clutter(const std::filesystem::path& path);

}  // namespace convlet
