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

fs::path cache_file(const std::string& key) {
  return cache_folder() / fmt::format("{:016x}.txt", std::hash<std::string>{}(key));
}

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

// A file begins with its whole key, so keys with the same hash cannot be confused.
std::optional<std::string> recall(const std::string& key) {
  try {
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

std::string settle(const std::string& key, const std::function<std::string()>& find) {
  std::mutex& mutex = fork_safe_mutex();
  static std::map<std::string, std::string> unwritten;
  const std::string versioned = key + ", by Convlet " CONVLET_VERSION;
  if (std::optional<std::string> known = recall(versioned)) return std::move(*known);
  if (const std::scoped_lock lock(mutex); unwritten.contains(key)) return unwritten.at(key);

  std::string answer = find();
  if (answer.empty()) return answer;
  if (!recall(versioned)) remember(versioned, answer);
  if (std::optional<std::string> kept = recall(versioned)) return std::move(*kept);
  const std::scoped_lock lock(mutex);
  return unwritten.try_emplace(key, std::move(answer)).first->second;
}

std::string file_stamp(const std::string& path) {
  std::error_code ignored;
  return fmt::format("{} {} {}", fs::canonical(path, ignored).string(),
                     fs::file_size(path, ignored),
                     fs::last_write_time(path, ignored).time_since_epoch().count());
}

}  // namespace convlet
