#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/byte_stream.h"
#include "runtime/system/file.h"

namespace convlet {

/// Thread-safe random access to the members of a zip or tar file. Nothing is ever extracted to a
/// path that the archive names.
class Archive : public std::enable_shared_from_this<Archive> {
 public:
  /// `outer` is the archive that `path` lies in, if any.
  Archive(const std::filesystem::path& path, const Archive* outer,
          const std::function<bool()>& should_stop);

  // Members are named as in "cat/1.jpg", and the top folder is "".
  bool has_file(std::string_view name) const { return find(name) != nullptr; }
  bool has_folder(std::string_view name) const;
  /// Calls visit(name, is_folder) for what lies directly in the folder.
  void list(std::string_view folder,
            const std::function<void(std::string_view, bool)>& visit) const;
  /// `shown` is its name in messages.
  ByteStream open(std::string_view name, const std::string& shown) const;

 private:
  enum class Place : std::uint8_t { zip, tar, scratch, nowhere };
  struct Member {
    std::size_t name_start;
    std::uint16_t name_size;
    Place place;
    std::size_t offset = 0;  // of its header in a zip, and otherwise of its bytes
    std::size_t size = 0;
  };
  using Links = std::vector<std::pair<std::string, std::string>>;

  Links read_members(const std::filesystem::path& path, const std::function<bool()>& should_stop);
  void resolve(const Links& links);
  void count_unpacked(std::size_t bytes) const;
  std::string_view name_of(const Member& member) const {
    return std::string_view(names_).substr(member.name_start, member.name_size);
  }
  std::vector<Member>::const_iterator first_from(std::string_view name) const;
  const Member* find(std::string_view name) const;

  std::string name_;
  int depth_;
  std::shared_ptr<std::atomic<std::int64_t>> bytes_left_;  // shared with the archives inside it
  std::optional<File> file_;
  std::optional<File> scratch_;  // holds members that have no random access, as in .tar.gz
  std::string names_;
  std::vector<Member> members_;  // sorted by name
};

}  // namespace convlet
