#include "runtime/system/cache.h"

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>

#include "runtime/system/environment.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/fork.h"
#include "runtime/system/platform.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

std::string versioned(const std::string& key) { return key + ", by Convlet " CONVLET_VERSION; }

std::map<std::string, std::string> unwritten;  // guarded by fork_safe_mutex()

}  // namespace

fs::path cache_folder() {
  fs::path folder = environment("XDG_CACHE_HOME");
  if (!folder.is_absolute())
    folder = on_windows ? fs::path(environment("LOCALAPPDATA")) : home_folder() / ".cache";
  if (!folder.is_absolute())
    fail(ErrorKind::io,
         "there is no home folder; set XDG_CACHE_HOME to a folder for Convlet's cache");
  folder /= "convlet";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    fail(ErrorKind::io, "cannot make {}: {}; set XDG_CACHE_HOME to another folder", folder.string(),
         error.message());
  return folder;
}

fs::path cache_file(const std::string& key) {
  return cache_folder() / fmt::format("{:016x}.txt", std::hash<std::string>{}(key));
}

// A file begins with its whole key, so keys with the same hash cannot be confused.
std::optional<std::string> recall(const std::string& key, std::optional<std::chrono::days> life) {
  try {
    if (std::error_code absent; life && fs::last_write_time(cache_file(key), absent) <
                                            fs::file_time_type::clock::now() - *life)
      return std::nullopt;
    const std::string content = read_file(cache_file(key), 1 << 20);
    if (content.starts_with(key + "\n\n")) return content.substr(key.size() + 2);
  } catch (const Error&) {
    // a cache miss
  }
  return std::nullopt;
}

void remember(const std::string& key, const std::string& value) {
  try {
    replace_file(cache_file(key), key + "\n\n" + value);
  } catch (const Error&) {
    // the result is computed again next time
  }
}

std::optional<std::string> settled(const std::string& key) {
  if (std::optional<std::string> known = recall(versioned(key), measurement_life)) return known;
  const std::scoped_lock lock(fork_safe_mutex());
  return unwritten.contains(key) ? std::optional(unwritten.at(key)) : std::nullopt;
}

std::string settle(const std::string& key, const std::string& measured) {
  if (!settled(key)) remember(versioned(key), measured);
  if (std::optional<std::string> kept = settled(key)) return std::move(*kept);
  const std::scoped_lock lock(fork_safe_mutex());
  return unwritten.try_emplace(key, measured).first->second;
}

std::string file_stamp(const std::string& path) {
  std::error_code ignored;
  return fmt::format("{} {} {}", fs::canonical(path, ignored).string(),
                     fs::file_size(path, ignored),
                     fs::last_write_time(path, ignored).time_since_epoch().count());
}

}  // namespace convlet
