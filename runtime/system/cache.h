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

/// For an answer that must not change once it is given. If another process has given one while
/// `find` worked, that one holds. If the folder cannot be written, it holds within this process.
/// An empty answer is not kept.
std::string settle(const std::string& key, const std::function<std::string()>& find);

/// Text that changes when the file does, for use in keys.
std::string file_stamp(const std::string& path);

}  // namespace convlet
