#include "app/formats/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <exception>
#include <ranges>

#include "app/formats/data_file.h"
#include "app/formats/utf8.h"
#include "runtime/system/cache.h"
#include "runtime/system/fail.h"
#include "runtime/system/platform.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_members = 5'000'000;
constexpr std::size_t max_member_name = 1024;
constexpr int max_archive_depth = 2;
constexpr std::size_t archive_block = 1 << 16;
constexpr const char* unpack_it =
    "unpack the archive with a tool such as 7-Zip, and give the folder";

/// libarchive converts names to the thread's locale, and loses those that do not fit it. For
/// Windows, tools/packaging/libraries builds it to use UTF-8 always.
class Utf8Locale {
#ifndef _WIN32
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(before_);
    if (utf8_ != nullptr) freelocale(utf8_);
  }

 private:
  locale_t utf8_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t before_ = uselocale(utf8_);
#endif
};

/// A libarchive reader over a file from some offset, or over a stream.
class Unpacker {
 public:
  Unpacker(std::string name, const File& file, std::size_t start, std::size_t block)
      : name_(std::move(name)), file_(file), at_(start), block_(block) {
    if (!handle_) throw std::bad_alloc();
  }

  archive* handle() const { return handle_.get(); }
  std::size_t position() const { return archive_filter_bytes(handle(), 0); }

  void start(std::optional<ByteStream> stream = {}) {
    stream_ = std::move(stream);
    archive_read_set_callback_data(handle(), this);
    archive_read_set_read_callback(handle(), read_block);
    if (!stream_) archive_read_set_seek_callback(handle(), seek);
    if (!stream_) archive_read_set_skip_callback(handle(), skip);
    if (archive_read_open1(handle()) != ARCHIVE_OK) fail_to_read();
  }

  /// Null at the end.
  archive_entry* next() const {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle(), &entry);
    if (status == ARCHIVE_EOF) return nullptr;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail_to_read();
    return entry;
  }

  std::size_t read(void* to, std::size_t size) const {
    const la_ssize_t count = archive_read_data(handle(), to, size);
    if (count < 0) fail_to_read();
    return count;
  }

  [[noreturn]] void fail_to_read() const {
    if (thrown_) std::rethrow_exception(thrown_);
    const char* cause = archive_error_string(handle());
    // libarchive has the same error number for this as for damage.
    if (cause != nullptr && contains(cause, "Unsupported ZIP compression method"))
      fail("{} is compressed with {}, which Convlet cannot read; {}", name_,
           contains(cause, "deflation-64-bit")
               ? "Deflate64"
               : fmt::format("a rare method ({})", printable(trimmed(cause))),
           unpack_it);
    fail("{} is cut short or damaged{}; copy or download it again", name_,
         cause != nullptr ? fmt::format(" ({})", printable(trimmed(cause))) : "");
  }

 private:
  // No exception may pass through libarchive, which is C.
  static la_ssize_t read_block(archive* /*handle*/, void* data, const void** bytes) {
    Unpacker& self = *static_cast<Unpacker*>(data);
    try {
      self.buffer_ =
          self.stream_ ? self.stream_->take(self.block_) : self.file_.text(self.at_, self.block_);
    } catch (...) {
      self.thrown_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    self.at_ += self.buffer_.size();
    *bytes = self.buffer_.data();
    return std::ssize(self.buffer_);
  }

  static la_int64_t seek(archive* /*handle*/, void* data, la_int64_t offset, int whence) {
    Unpacker& self = *static_cast<Unpacker*>(data);
    const std::size_t from = whence == SEEK_SET   ? 0
                             : whence == SEEK_CUR ? self.at_
                                                  : self.file_.size();
    if (from + offset > self.file_.size()) return ARCHIVE_FATAL;
    self.at_ = from + offset;
    return static_cast<la_int64_t>(self.at_);
  }

  static la_int64_t skip(archive* handle, void* data, la_int64_t count) {
    return seek(handle, data, count, SEEK_CUR) < 0 ? 0 : count;
  }

  std::string name_;
  const File& file_;
  std::optional<ByteStream> stream_;
  std::size_t at_;
  std::size_t block_;
  std::string buffer_;
  std::exception_ptr thrown_;
  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_read_new(), archive_read_free};
};

/// Resolves "." and "..", and removes leading and trailing slashes.
std::string plain_name(std::string_view name) {
  std::string plain;
  for (std::size_t start = 0, end = 0; start < name.size(); start = end + 1) {
    end = std::min(name.find('/', start), name.size());
    const std::string_view part = name.substr(start, end - start);
    if (part == "..")
      plain.resize(contains(plain, "/") ? plain.rfind('/') : 0);
    else if (!part.empty() && part != ".")
      plain.append(plain.empty() ? "" : "/").append(part);
  }
  return plain;
}

/// libarchive reports where a zip member's data starts, but reopening the member needs its local
/// header. That is 30 bytes, which end with the lengths of the name and the extra field that
/// follow.
std::optional<std::size_t> zip_header_before(const File& zip, std::size_t data_start) {
  for (const std::size_t reach : {512, 30 + 2 * 0xFFFF}) {
    const std::size_t from = data_start - std::min(reach, data_start);
    const std::string bytes = zip.text(from, data_start - from);
    const auto length_at = [&](std::size_t at) {
      return static_cast<std::uint8_t>(bytes[at]) + 256U * static_cast<std::uint8_t>(bytes[at + 1]);
    };
    for (std::size_t at = bytes.find("PK\3\4"); at != std::string::npos && at + 30 <= bytes.size();
         at = bytes.find("PK\3\4", at + 1))
      if (at + 30 + length_at(at + 26) + length_at(at + 28) == bytes.size()) return from + at;
  }
  return std::nullopt;
}

/// The name of a valid but unsupported format, so that it is not reported as damaged. Otherwise
/// null.
const char* unsupported_format(const File& file) {
  if (file.text(0, 6) == "Rar!\x1A\x07") return "a RAR archive";
  if (file.text(0, 6) == "7z\xBC\xAF\x27\x1C") return "a 7z archive";
  // A zip's last record has the number of its part, from 0. Zip64 may write 0xFFFF there.
  constexpr std::size_t record_size = 22;
  if (file.size() < record_size) return nullptr;
  const std::string record = file.text(file.size() - record_size, record_size);
  const bool is_split = record.starts_with("PK\5\6") && record[4] != 0 && record[5] == 0;
  return is_split ? "one part of a split zip" : nullptr;
}

/// On Windows a path must be Unicode. There libarchive may put U+FFFD in place of other bytes.
bool can_be_a_path(std::string_view name) {
  return !on_windows || (is_utf8(name) && !contains(name, "\uFFFD"));
}

const char* either(const char* first, const char* second) {
  return first != nullptr ? first : second;
}

}  // namespace

Archive::Archive(const std::filesystem::path& path, const Archive* outer,
                 const std::function<bool()>& should_stop)
    : name_(path.string()), depth_(outer != nullptr ? outer->depth_ + 1 : 1) {
  if (depth_ > max_archive_depth)
    fail("{} is past the limit of one archive inside another; unpack the outer one", name_);
  if (outer == nullptr) {
    file_ = File::open(path);
    bytes_left_ = std::make_shared<std::atomic<std::int64_t>>(
        std::max<std::size_t>(1 << 30, 200 * file_->size()));
  } else {
    bytes_left_ = outer->bytes_left_;
    // /tmp is avoided, since it is often in RAM.
    file_ = File::scratch(cache_folder());
    const ByteStream stream = open_data_file(path);
    for (std::string block; !(block = stream.take(archive_block)).empty(); file_->append(block))
      stop_if_asked(should_stop);
  }
  if (const auto cause = failed_download(file_->text(0, 32)); !cause.empty())
    fail("{}: {}", name_, cause);
  if (const char* format = unsupported_format(*file_))
    fail("{} is {}, which Convlet cannot read; {}", name_, format, unpack_it);

  const Links links = read_members(path, should_stop);
  // Of two members with one name, the later one counts, as it does when they are unpacked.
  const auto name = [&](const Member& member) { return name_of(member); };
  std::ranges::reverse(members_);
  std::ranges::stable_sort(members_, {}, name);
  const auto same = [&](const Member& a, const Member& b) { return name(a) == name(b); };
  members_.erase(std::unique(members_.begin(), members_.end(), same), members_.end());
  resolve(links);
}

Archive::Links Archive::read_members(const std::filesystem::path& path,
                                     const std::function<bool()>& should_stop) {
  [[maybe_unused]] const Utf8Locale locale;
  const File& file = file_.value();
  Unpacker unpacker(name_, file, 0, archive_block / 4);
  archive_read_support_format_zip_seekable(unpacker.handle());
  archive_read_support_format_tar(unpacker.handle());
  // For a codec that it was built without, libarchive would start another program.
  if (archive_bzlib_version() != nullptr) archive_read_support_filter_bzip2(unpacker.handle());
  if (archive_liblzma_version() != nullptr) archive_read_support_filter_xz(unpacker.handle());
  if (archive_libzstd_version() != nullptr) archive_read_support_filter_zstd(unpacker.handle());
  // libarchive's own gzip does not test the checksum.
  std::optional<ByteStream> gzip;
  if (file.text(0, 2) == "\x1F\x8B") gzip = open_unpacked(path);
  unpacker.start(gzip);
  const bool packed = gzip || archive_filter_count(unpacker.handle()) > 1;
  const auto is_zip = [&] { return archive_format(unpacker.handle()) == ARCHIVE_FORMAT_ZIP; };

  Links links;
  std::string block(archive_block, '\0');
  std::size_t count = 0;
  while (archive_entry* entry = unpacker.next()) {
    stop_if_asked(should_stop);
    if (++count > max_members)
      fail("{} is past the limit of {} files; unpack it, and give the folder", name_, max_members);
    if (archive_entry_is_encrypted(entry) != 0)
      fail("{} has a password; unpack it, and give the folder", name_);
    const char* stored = either(archive_entry_pathname_utf8(entry), archive_entry_pathname(entry));
    if (stored == nullptr || !can_be_a_path(stored))
      fail(
          "{} has a name that is not in UTF-8, and does not say which code page it is in; unpack "
          "it, and give the folder",
          name_);
    const std::string name = plain_name(stored);
    if (name.size() > max_member_name)
      fail("{} has a path past the limit of {} bytes; unpack it, and give the folder", name_,
           max_member_name);
    const std::size_t size = archive_entry_size(entry);
    count_unpacked(size);
    count_unpacked(
        is_zip() ? 0 : unpacker.position() - archive_read_header_position(unpacker.handle()));
    if (name.empty() || archive_entry_filetype(entry) == AE_IFDIR) continue;

    Member member{names_.size(), static_cast<std::uint16_t>(name.size()), Place::nowhere};
    names_ += name;
    if (const char* same = archive_entry_hardlink(entry)) {
      links.emplace_back(name, plain_name(same));
    } else if (const char* target = archive_entry_symlink(entry)) {
      if (target[0] != '/') links.emplace_back(name, plain_name(name + "/../" + target));
    } else if (packed || archive_entry_sparse_count(entry) > 0) {
      if (!scratch_) scratch_ = File::scratch(cache_folder());
      member.place = Place::scratch;
      member.offset = scratch_->size();
      while (const std::size_t got = unpacker.read(block.data(), block.size())) {
        stop_if_asked(should_stop);
        member.size += got;
        if (member.size > size) unpacker.fail_to_read();
        scratch_->append({block.data(), got});
      }
    } else {
      const std::optional<std::size_t> offset =
          is_zip() ? zip_header_before(file, unpacker.position()) : unpacker.position();
      if (!offset) unpacker.fail_to_read();
      member = {member.name_start, member.name_size, is_zip() ? Place::zip : Place::tar, *offset,
                size};
    }
    members_.push_back(member);
  }
  // A whole tar file ends with zeros, and libarchive does not mind if they are missing.
  if (!is_zip() &&
      std::cmp_equal(unpacker.position(), archive_read_header_position(unpacker.handle())))
    unpacker.fail_to_read();
  while (gzip && !gzip->take(archive_block).empty()) count_unpacked(archive_block);
  return links;
}

void Archive::resolve(const Links& links) {
  for (const auto& [name, target] : links)
    if (const Member* found = find(target)) {
      Member& link = members_[first_from(name) - members_.begin()];
      count_unpacked(found->size);
      link = {link.name_start, link.name_size, found->place, found->offset, found->size};
    }
}

void Archive::count_unpacked(std::size_t bytes) const {
  if (bytes > std::size_t{1} << 60 ||
      std::cmp_less(bytes_left_->fetch_sub(static_cast<std::int64_t>(bytes)), bytes))
    fail("{} is too large: {}; unpack it, and give the folder", name_, ByteStream::unpacking_limit);
}

std::vector<Archive::Member>::const_iterator Archive::first_from(std::string_view name) const {
  return std::ranges::lower_bound(members_, name, {},
                                  [&](const Member& member) { return name_of(member); });
}

const Archive::Member* Archive::find(std::string_view name) const {
  const auto found = first_from(name);
  return found != members_.end() && name_of(*found) == name ? &*found : nullptr;
}

bool Archive::has_folder(std::string_view name) const {
  const std::string prefix = std::string(name) + '/';
  const auto found = first_from(prefix);
  return name.empty() || (found != members_.end() && name_of(*found).starts_with(prefix));
}

void Archive::list(std::string_view folder,
                   const std::function<void(std::string_view, bool)>& visit) const {
  const std::string prefix = folder.empty() ? "" : std::string(folder) + '/';
  for (auto at = first_from(prefix); at != members_.end() && name_of(*at).starts_with(prefix);) {
    const std::string_view rest = name_of(*at).substr(prefix.size());
    const std::string_view name = rest.substr(0, rest.find('/'));
    visit(name, name != rest);
    constexpr char after_slash = '/' + 1;
    at = name == rest ? at + 1 : first_from(prefix + std::string(name) + after_slash);
  }
}

ByteStream Archive::open(std::string_view name, const std::string& shown) const {
  const Member* member = find(name);
  if (member == nullptr) fail("cannot read {}: No such file in the archive; check the path", shown);
  if (member->place == Place::nowhere)
    fail("{} is a link to no file of the archive; pack the file itself", shown);
  if (member->place != Place::zip)
    return ByteStream::from_file(
        shown, {shared_from_this(), &(member->place == Place::tar ? file_ : scratch_).value()},
        member->offset, member->size);

  const auto unpacker = std::make_shared<Unpacker>(shown, file_.value(), member->offset,
                                                   std::min(archive_block, member->size + 512));
  archive_read_support_format_zip_streamable(unpacker->handle());
  unpacker->start();
  if (unpacker->next() == nullptr) unpacker->fail_to_read();
  return {shown, member->size,
          [self = shared_from_this(), unpacker,
           left = std::make_shared<std::size_t>(member->size)](std::span<std::uint8_t> buffer) {
            const std::size_t size = std::min(buffer.size(), *left);
            if (size == 0) return size;
            if (unpacker->read(buffer.data(), size) != size) unpacker->fail_to_read();
            *left -= size;
            // The checksum is tested by reading past the end.
            if (char more = 0; *left == 0 && unpacker->read(&more, 1) != 0)
              unpacker->fail_to_read();
            return size;
          }};
}

}  // namespace convlet
