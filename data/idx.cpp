#include "data/idx.h"

#include <algorithm>
#include <array>

#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/machine.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

enum TypeCode : std::uint8_t { u8 = 0x08, i8 = 0x09, i16 = 0x0B, i32 = 0x0C, f64 = 0x0E };

struct Header {
  std::uint8_t type;
  std::vector<std::int64_t> sizes;
};

std::uint32_t big_endian(std::span<const std::uint8_t> bytes) {
  std::uint32_t value = 0;
  for (const std::uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

Header read_header(const ByteStream& stream) {
  std::array<std::uint8_t, 32> start{};
  const std::span magic = std::span(start).first(4);
  std::size_t size = stream.read(magic);
  if (size < 4 || magic[0] != 0 || magic[1] != 0 || magic[2] < u8 || magic[2] > f64) {
    size += stream.read(std::span(start).subspan(4));
    const std::string_view cause =
        failed_download(std::string(start.begin(), start.begin() + size));
    fail("{}: {}", stream.name,
         cause.empty() ? "this is not an IDX file; give files in the format of MNIST" : cause);
  }
  Header header{magic[2], std::vector<std::int64_t>(magic[3])};
  for (std::int64_t& dimension : header.sizes) {
    if (stream.read(magic) < 4) fail("{} is cut short; copy or download it again", stream.name);
    dimension = big_endian(magic);
  }
  return header;
}

std::vector<std::uint8_t> read_values(const ByteStream& stream, const Header& header,
                                      std::size_t value_bytes) {
  auto claimed = static_cast<double>(value_bytes);
  for (const std::int64_t size : header.sizes) claimed *= static_cast<double>(size);
  if (claimed == 0) fail("{} holds no data: its shape is {}", stream.name, to_string(header.sizes));
  if (header.sizes[0] > max_tensor_elements || claimed > static_cast<double>(usable_memory()))
    fail(
        "{} claims {} values, more than the {} of memory can hold; it is damaged, or needs "
        "splitting",
        stream.name, to_string(header.sizes), format_bytes(usable_memory()));

  // Memory is touched only as data arrives, so a false header costs nothing.
  const auto total = static_cast<std::size_t>(claimed);
  std::vector<std::uint8_t> values;
  values.reserve(total);
  while (values.size() < total) {
    const std::size_t done = values.size();
    values.resize(std::min(total, done + (1 << 20)));
    const std::size_t size = done + stream.read(std::span(values).subspan(done));
    if (size < values.size())
      fail(
          "{} is cut short: it has {} of the {} bytes that its header promises; copy or download "
          "it again",
          stream.name, size, total);
  }
  // Reading to the end also makes zlib verify its checksum.
  if (std::array<std::uint8_t, 1> more{}; stream.read(more) > 0)
    fail("{} has more data than the {} values in its header; write it again with the right count",
         stream.name, to_string(header.sizes));
  return values;
}

void interleave_channels(Images& images) {
  const std::size_t channels = images.shape.channels;
  const std::size_t area = images.image_size() / channels;
  std::vector<std::uint8_t> planes;
  for (std::size_t start = 0; start < images.pixels.size(); start += images.image_size()) {
    planes.assign(&images.pixels[start], &images.pixels[start] + images.image_size());
    for (std::size_t i = 0; i < planes.size(); ++i)
      images.pixels[start + i % area * channels + i / area] = planes[i];
  }
}

}  // namespace

Images read_idx_images(const ByteStream& stream) {
  const Header header = read_header(stream);
  const std::vector<std::int64_t>& sizes = header.sizes;
  if (sizes.size() == 1)
    fail("{} has one dimension, as a label file does; are images and labels swapped?", stream.name);
  const auto is_channels = [](std::int64_t size) { return size == 1 || size == 3; };
  const bool planar = sizes.size() == 4 && !is_channels(sizes[3]) && is_channels(sizes[1]);
  if (sizes.size() != 3 && !planar && !(sizes.size() == 4 && is_channels(sizes[3])))
    fail(
        "{} has the dimensions {}; images need count x height x width, and may add 1 or 3 channels",
        stream.name, to_string(sizes));
  if (header.type != u8)
    fail("{} does not store its pixels as unsigned bytes; convert them to 0..255", stream.name);

  const std::int64_t channels = sizes.size() == 3 ? 1 : sizes[planar ? 1 : 3];
  const std::int64_t height = sizes[planar ? 2 : 1];
  const std::int64_t width = sizes[planar ? 3 : 2];
  if (height > 0 && width > max_image_values / channels / height)
    fail("{} claims images of {}x{}, past the limit of {} values each; it is probably damaged",
         stream.name, height, width, max_image_values);
  Images images{{static_cast<int>(channels), static_cast<int>(height), static_cast<int>(width)},
                read_values(stream, header, 1)};
  if (planar) interleave_channels(images);
  return images;
}

std::vector<std::int32_t> read_idx_labels(const ByteStream& stream) {
  const Header header = read_header(stream);
  if (header.sizes.size() != 1)
    fail("{} has the dimensions {}, but labels have one; are images and labels swapped?",
         stream.name, to_string(header.sizes));
  if (header.type != u8 && header.type != i8 && header.type != i16 && header.type != i32)
    fail("{} does not store its labels as whole numbers; convert them to bytes", stream.name);

  const std::size_t width = header.type == i32 ? 4 : header.type == i16 ? 2 : 1;
  const std::vector<std::uint8_t> bytes = read_values(stream, header, width);
  const std::size_t spare_bits = header.type == u8 ? 0 : 32 - 8 * width;
  std::vector<std::int32_t> labels(bytes.size() / width);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const std::uint32_t bits = big_endian(std::span(bytes).subspan(i * width, width));
    labels[i] = static_cast<std::int32_t>(bits << spare_bits) >> spare_bits;  // extends the sign
  }
  return labels;
}

}  // namespace convlet
