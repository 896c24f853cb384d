#include "data/byte_stream.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/system/fail.h"
#include "runtime/system/file.h"

namespace convlet {
namespace {

[[noreturn]] void fail_to_unpack(const std::string& name, int status) {
  fail("{} is {}; copy or download it again", name,
       status == Z_BUF_ERROR ? "cut short" : "damaged: its gzip data or checksum is wrong");
}

/// Unpacks gzip files, of which several may be joined end to end.
class Gunzip {
 public:
  explicit Gunzip(ByteStream packed) : packed_(std::move(packed)) {
    constexpr int gzip_format = 16 + MAX_WBITS;
    if (inflateInit2(&zlib_, gzip_format) != Z_OK) throw std::bad_alloc();
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&zlib_); }

  std::size_t read(std::span<std::uint8_t> buffer) {
    std::size_t done = 0;
    while (done < buffer.size()) {
      if (zlib_.avail_in == 0) {
        zlib_.next_in = input_.data();
        zlib_.avail_in = static_cast<uInt>(packed_.read(input_));
      }
      if (status_ == Z_STREAM_END) {
        if (zlib_.avail_in == 0 || *zlib_.next_in != 0x1F) break;  // padding may follow
        inflateReset(&zlib_);
      }
      zlib_.next_out = &buffer[done];
      zlib_.avail_out = static_cast<uInt>(std::min<std::size_t>(buffer.size() - done, 1 << 30));
      status_ = inflate(&zlib_, Z_NO_FLUSH);
      if (status_ != Z_OK && status_ != Z_STREAM_END) fail_to_unpack(packed_.name, status_);
      done = zlib_.next_out - buffer.data();
    }
    return done;
  }

 private:
  ByteStream packed_;
  std::vector<std::uint8_t> input_ = std::vector<std::uint8_t>(1 << 16);
  z_stream zlib_{};
  int status_ = Z_OK;
};

}  // namespace

ByteStream gunzipped(const ByteStream& packed) {
  return {packed.name, packed.packed_bytes,
          std::bind_front(&Gunzip::read, std::make_shared<Gunzip>(packed))};
}

ByteStream ByteStream::from_file(std::string name, std::shared_ptr<const File> file,
                                 std::size_t offset, std::size_t size) {
  return {std::move(name), size,
          [file = std::move(file), at = std::make_shared<std::size_t>(offset),
           end = offset + size](std::span<std::uint8_t> buffer) {
            buffer = buffer.first(std::min(buffer.size(), end - *at));
            file->read(*at, std::as_writable_bytes(buffer));
            *at += buffer.size();
            return buffer.size();
          }};
}

ByteStream ByteStream::from_memory(std::string name, std::span<const std::uint8_t> bytes) {
  return {std::move(name), bytes.size(), [bytes](std::span<std::uint8_t> buffer) mutable {
            const std::size_t size = std::min(buffer.size(), bytes.size());
            std::ranges::copy(bytes.first(size), buffer.begin());
            bytes = bytes.subspan(size);
            return size;
          }};
}

ByteStream ByteStream::from_gzip(std::string name, std::span<const std::uint8_t> bytes) {
  return gunzipped(from_memory(std::move(name), bytes));
}

std::string ByteStream::take(std::size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(read({reinterpret_cast<std::uint8_t*>(bytes.data()), size}));
  return bytes;
}

void ByteStream::fill(std::span<std::uint8_t> buffer) const {
  if (read(buffer) < buffer.size()) fail_to_unpack(name, Z_BUF_ERROR);
}

}  // namespace convlet
