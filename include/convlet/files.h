#pragma once

#include <filesystem>
#include <string_view>

#include "convlet/tensor.h"

namespace convlet {

/// Writes beside `path`, syncs and renames, so that `path` is always either old or new, and whole.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Throws as replace_file and Model::save would, but changes nothing: for use before long work.
void check_writable(const std::filesystem::path& path);

/// As float32, for numpy.load. The file is replaced as by replace_file.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace convlet
