// Results that are slow to get and safe to lose, kept in the user's cache folder.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

namespace convlet {

/// A folder of XDG_CACHE_HOME, or else of ~/.cache or LOCALAPPDATA. It is made if need be.
std::filesystem::path cache_folder();

/// The file in which a key's value is kept.
std::filesystem::path cache_file(const std::string& key);

/// A measurement may have been taken on a busy machine, so it is repeated after this long.
constexpr std::chrono::days measurement_life{30};

/// A value that is older than `life` counts as absent.
std::optional<std::string> recall(const std::string& key,
                                  std::optional<std::chrono::days> life = {});

/// Does nothing if the folder cannot be written.
void remember(const std::string& key, const std::string& value);

/// Measurements are settled, so that runs agree on them: the first one stored, by any process,
/// holds for measurement_life, and settle() returns that one. If the folder cannot be written, it
/// holds for this process only.
std::optional<std::string> settled(const std::string& key);
std::string settle(const std::string& key, const std::string& measured);

/// Text that changes when the file does, for use in keys.
std::string file_stamp(const std::string& path);

}  // namespace convlet
