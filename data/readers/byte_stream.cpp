#include "data/readers/byte_stream.h"

#define ZLIB_CONST
#include <zlib.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "runtime/system/fail.h"
#include "runtime/system/file.h"

namespace convlet {
namespace {

[[noreturn]] void fail_to_unpack(const std::string& name, int status) {
  if (status == Z_ERRNO) fail("cannot read {}: {}", name, std::generic_category().message(errno));
  fail("{} is {}; copy or download it again", name,
       status == Z_BUF_ERROR ? "cut short" : "damaged: its gzip data or checksum is wrong");
}

}  // namespace

ByteStream ByteStream::open(const std::filesystem::path& path) {
  const std::size_t packed_bytes = File::open(path).size();
  // zlib passes a file that is not gzipped through as it is.
  const std::shared_ptr<gzFile_s> file(gzopen(path.string().c_str(), "rb"), gzclose);
  if (!file) fail_to_unpack(path.string(), Z_ERRNO);
  gzbuffer(file.get(), 1 << 17);
  return {path.string(), packed_bytes,
          [file, name = path.string()](std::span<std::uint8_t> buffer) {
            const std::size_t size = gzfread(buffer.data(), 1, buffer.size(), file.get());
            int status = Z_OK;
            gzerror(file.get(), &status);
            if (status != Z_OK) fail_to_unpack(name, status);
            return size;
          }};
}

ByteStream ByteStream::from_gzip(std::string name, std::span<const std::uint8_t> bytes) {
  const std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* finished) {
    inflateEnd(finished);
    delete finished;
  });
  constexpr int gzip_format = 16 + MAX_WBITS;
  if (inflateInit2(stream.get(), gzip_format) != Z_OK) throw std::bad_alloc();
  stream->next_in = bytes.data();
  stream->avail_in = static_cast<uInt>(bytes.size());
  auto read = [stream, name](std::span<std::uint8_t> buffer) {
    stream->next_out = buffer.data();
    stream->avail_out = static_cast<uInt>(buffer.size());
    const int status = inflate(stream.get(), Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) fail_to_unpack(name, status);
    return buffer.size() - stream->avail_out;
  };
  return {std::move(name), bytes.size(), std::move(read)};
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
