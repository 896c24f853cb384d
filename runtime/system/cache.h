// Results that are slow to get and safe to lose, kept in the user's cache folder.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace convlet {

/// A folder of XDG_CACHE_HOME, or else of ~/.cache or LOCALAPPDATA. It is made if need be.
std::filesystem::path cache_folder();

std::optional<std::string> recall(const std::string& key);

/// Does nothing if the folder cannot be written.
void remember(const std::string& key, const std::string& value);

/// Caches an answer that must never change. If another process stores one while `find` runs, the
/// stored one is returned. If the folder cannot be written, the answer is kept for this process
/// only. An empty answer is not kept.
std::string settle(const std::string& key, const std::function<std::string()>& find);

/// Text that changes when the file does, for use in keys.
std::string file_stamp(const std::string& path);

}  // namespace convlet
