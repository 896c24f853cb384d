#include "app/formats/data_file.h"

#include <zlib.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "app/formats/archive.h"
#include "runtime/system/fail.h"
#include "runtime/system/fork.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

struct OpenArchives {
  std::map<std::string, std::weak_ptr<const Archive>, std::less<>> by_path;
};

OpenArchives& open_archives() {
  static OpenArchives archives;
  return archives;
}

struct InArchive {
  std::shared_ptr<const Archive> archive;  // null if the path is on disk
  std::string archive_path{};
  std::string member{};
};

/// The innermost open archive above `path`, or at it if a folder is wanted.
InArchive archive_of(const fs::path& path, bool as_folder) {
  OpenArchives& archives = open_archives();
  const std::scoped_lock lock(fork_safe_mutex());
  if (archives.by_path.empty()) return {};
  std::string name = path.lexically_normal().generic_string();
  if (name.ends_with('/')) name.pop_back();
  for (std::size_t end = as_folder ? name.size() : name.rfind('/');
       end != std::string::npos && end > 0; end = name.rfind('/', end - 1))
    if (const auto found = archives.by_path.find(std::string_view(name).substr(0, end));
        found != archives.by_path.end())
      if (auto archive = found->second.lock())
        return {std::move(archive), found->first, name.substr(std::min(end + 1, name.size()))};
  return {};
}

bool is_hidden_or_system(std::string_view name) {
  return name.starts_with('.') ||
         is_one_of(lower_case(std::string(name)),
                   {"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini"});
}

}  // namespace

ByteStream open_data_file(const fs::path& path) {
  if (const InArchive in = archive_of(path, false); in.archive)
    return in.archive->open(in.member, path.string());
  const auto file = std::make_shared<const File>(File::open(path));
  return ByteStream::from_file(path.string(), file, 0, file->size());
}

ByteStream open_unpacked(const std::filesystem::path& path) {
  ByteStream stream = open_data_file(path);
  if (start_of_data_file(path, 2) != "\x1F\x8B") return stream;
  // So that packing it again does not raise the limit.
  stream.packed_bytes = std::min(stream.packed_bytes, File::open(path_on_disk(path)).size());
  return gunzipped(stream);
}

std::string read_data_file(const fs::path& path, std::size_t limit) {
  const ByteStream stream = open_data_file(path);
  if (stream.packed_bytes > limit)
    fail("{} is too large: {}, and the limit for this kind of file is {}; check the path",
         path.string(), format_bytes(stream.packed_bytes), format_bytes(limit));
  return stream.take(stream.packed_bytes);
}

std::string start_of_data_file(const fs::path& path, std::size_t size) {
  return open_data_file(path).take(size);
}

std::uint32_t stream_checksum(const ByteStream& stream, std::size_t limit) {
  std::vector<std::uint8_t> block(1 << 18);
  uLong crc = 0;
  for (std::size_t done = 0, size = 0; done < limit && (size = stream.read(block)) > 0;
       done += size)
    crc = crc32_z(crc, block.data(), size);
  return crc;
}

bool has_archive_name(const fs::path& path) {
  const std::string suffix = lower_case(path.extension().string());
  return is_one_of(suffix, {".zip", ".tar", ".tgz", ".tbz2", ".txz"}) ||
         (is_one_of(suffix, {".gz", ".bz2", ".xz", ".zst"}) &&
          lower_case(path.stem().extension().string()) == ".tar");
}

std::shared_ptr<const void> open_archive(const fs::path& path,
                                         const std::function<bool()>& should_stop) {
  if (InArchive in = archive_of(path, true); in.archive && in.member.empty()) return in.archive;
  auto archive =
      std::make_shared<const Archive>(path, archive_of(path, false).archive.get(), should_stop);
  OpenArchives& archives = open_archives();
  const std::scoped_lock lock(fork_safe_mutex());
  std::erase_if(archives.by_path, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const Archive>& place = archives.by_path[path.lexically_normal().generic_string()];
  if (auto of_another_thread = place.lock()) return of_another_thread;
  place = archive;
  return archive;
}

fs::path path_on_disk(const fs::path& path) {
  const InArchive in = archive_of(path, false);
  return in.archive ? path_on_disk(in.archive_path) : path;
}

void add_path_on_disk(const fs::path& path, std::vector<std::string>& list) {
  if (std::string file = path_on_disk(path).string(); list.empty() || list.back() != file)
    list.push_back(std::move(file));
}

bool is_data_file(const fs::path& path) {
  const InArchive in = archive_of(path, false);
  std::error_code ignored;
  return in.archive ? in.archive->has_file(in.member) : fs::is_regular_file(path, ignored);
}

bool is_data_folder(const fs::path& path) {
  const InArchive in = archive_of(path, true);
  std::error_code ignored;
  return in.archive ? in.archive->has_folder(in.member) : fs::is_directory(path, ignored);
}

Listing::Listing(fs::path path) : folder(std::move(path)) {
  // One block for all the names takes a third of the memory that a string for each would.
  std::string names;
  std::vector<std::uint32_t> starts;
  const auto add = [&](std::string_view name, bool is_folder) {
    if (is_hidden_or_system(name)) return;
    if (is_folder || (has_archive_name(name) && is_data_folder(folder / name)))
      return void(folders.emplace_back(name));
    if (names.size() > UINT32_MAX)
      fail("{} has too many files; divide them among subfolders", folder.string());
    starts.push_back(names.size());
    names.append(name).push_back('\0');
  };
  if (const InArchive in = archive_of(folder, true); in.archive) {
    in.archive->list(in.member, add);
  } else {
    std::error_code error;
    std::error_code ignored;
    for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
         !error && entry != end; entry.increment(error))
      add(entry->path().filename().string(), entry->is_directory(ignored));
    if (error)
      fail(ErrorKind::io, "cannot list {}: {}; check its permissions", folder.string(),
           error.message());
  }
  const auto name_at = [&](std::uint32_t start) { return std::string_view(&names[start]); };
  std::ranges::sort(starts, {}, name_at);
  for (const std::uint32_t start : starts) files.push_back(name_at(start));
  std::ranges::sort(folders);
}

}  // namespace convlet
