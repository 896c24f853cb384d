#pragma once

#include <filesystem>
#include <string_view>

namespace convlet {

/// Writes beside `path`, syncs and renames, so that `path` is always either old or new, and whole.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Throws as replace_file and Model::save would, but changes nothing: for use before long work.
void check_writable(const std::filesystem::path& path);

}  // namespace convlet
