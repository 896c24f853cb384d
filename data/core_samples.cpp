#include "convlet/core/samples.h"

#include <stb_image.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "data/idx.h"
#include "data/images.h"
#include "data/samples/digits.h"
#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"

namespace convlet::core {
namespace {

ByteStream open_idx_file(const std::filesystem::path& path) {
  const auto file = std::make_shared<const File>(File::open(path));
  const ByteStream stream = ByteStream::from_file(path.string(), file, 0, file->size());
  return file->text(0, 2) == "\x1F\x8B" ? gunzipped(stream) : stream;
}

/// The values that follow a header.
std::vector<std::uint8_t> read_bytes(const ByteStream& stream, const IdxHeader& header) {
  if (header.type.kind != 'u')
    fail("{} does not hold unsigned bytes; open it with convlet::Dataset", stream.name);
  double size = 1;
  for (const std::int64_t dimension : header.shape) size *= static_cast<double>(dimension);
  if (!stream.may_hold(size)) fail("{} is cut short; copy or download it again", stream.name);
  std::vector<std::uint8_t> values(static_cast<std::size_t>(size));
  stream.fill(values);
  return values;
}

Samples read_idx_images(const ByteStream& stream) {
  const IdxHeader header = read_idx_header(stream);
  std::vector<std::int64_t> sizes = header.shape;
  if (sizes.size() == 3) sizes.push_back(1);
  if (sizes.size() != 4 || std::ranges::min(sizes) < 1 ||
      1.0 * sizes[1] * sizes[2] * sizes[3] > max_image_values)
    fail("{} holds an array of {}, not images; give the file of images first", stream.name,
         to_string(header.shape));
  return {{static_cast<int>(sizes[3]), static_cast<int>(sizes[1]), static_cast<int>(sizes[2])},
          read_bytes(stream, header)};
}

Samples with_labels(Samples samples, const ByteStream& stream) {
  const IdxHeader header = read_idx_header(stream);
  if (header.shape != std::vector{static_cast<std::int64_t>(samples.size())})
    fail("{} holds an array of {}, not a label for each of {} images; give the matching file",
         stream.name, to_string(header.shape), samples.size());
  const std::vector<std::uint8_t> labels = read_bytes(stream, header);
  samples.labels.assign(labels.begin(), labels.end());
  return samples;
}

Samples digits_from(std::span<const std::uint8_t> images, std::span<const std::uint8_t> labels) {
  return with_labels(read_idx_images(ByteStream::from_gzip("digits", images)),
                     ByteStream::from_gzip("digits", labels));
}

/// Appends the file's pixels, and returns their shape.
ImageShape append_png(const std::filesystem::path& path, std::vector<std::uint8_t>& to) {
  const std::string file = read_file(path, 1 << 30);
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const int length = static_cast<int>(file.size());
  ImageShape shape;
  if (!file.starts_with("\x89PNG") ||
      stbi_info_from_memory(bytes, length, &shape.width, &shape.height, &shape.channels) == 0 ||
      4.0 * shape.width * shape.height > max_image_values)
    fail("{} is not a PNG, or has over {} pixels; open it with convlet::Dataset", path.string(),
         max_image_values / 4);
  if (stbi_is_16_bit_from_memory(bytes, length) != 0)
    fail("{} has 16 bits for each value, not 8; open it with convlet::Dataset", path.string());
  const int colours = shape.channels <= 2 ? 1 : 3;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(bytes, length, &shape.width, &shape.height, &shape.channels,
                            colours + 1),
      stbi_image_free);
  if (!pixels) fail("{} is damaged; copy or download it again", path.string());
  for (int i = 0; i < shape.width * shape.height; ++i) {
    const stbi_uc* pixel = pixels.get() + i * (colours + 1);
    if (pixel[colours] != 255)
      fail("{} is partly transparent; open it with convlet::Dataset", path.string());
    to.insert(to.end(), pixel, pixel + colours);
  }
  return {colours, shape.height, shape.width};
}

}  // namespace

Samples Samples::read_idx(const std::filesystem::path& images,
                          const std::filesystem::path& labels) {
  Samples samples = read_idx_images(open_idx_file(images));
  if (labels.empty()) return samples;
  return with_labels(std::move(samples), open_idx_file(labels));
}

Samples Samples::read_png(const std::vector<std::filesystem::path>& files) {
  Samples samples;
  for (const std::filesystem::path& file : files) {
    const ImageShape shape = append_png(file, samples.pixels);
    if (&file != files.data() && shape != samples.shape)
      fail("{} is {}, but {} is {}; resize them, or open them with convlet::Dataset", file.string(),
           shape.to_string(), files[0].string(), samples.shape.to_string());
    samples.shape = shape;
  }
  return samples;
}

Samples Samples::training_digits() {
  return digits_from(digits::train_images, digits::train_labels);
}

Samples Samples::test_digits() { return digits_from(digits::test_images, digits::test_labels); }

std::size_t Samples::size() const {
  const int image_size = image_type(shape).size();
  return image_size > 0 ? pixels.size() / image_size : 0;
}

std::vector<Samples> Samples::batches(int batch_size, std::uint64_t seed) const {
  if (batch_size < 1)
    fail_option("batch_size", "the batch size must be at least 1, not {}", batch_size);
  if (!labels.empty() && labels.size() != size())
    fail("there are {} images but {} labels; give a label for each", size(), labels.size());
  const std::ptrdiff_t image_size = image_type(shape).size();
  std::vector<int> order(size());
  std::iota(order.begin(), order.end(), 0);
  RandomStream(seed, RandomStream::Purpose::shuffle, 0).shuffle(order);
  std::vector<Samples> all;
  for (std::size_t done = 0; const int index : order) {
    if (done++ % batch_size == 0) all.push_back({shape});
    const auto image = pixels.begin() + index * image_size;
    all.back().pixels.insert(all.back().pixels.end(), image, image + image_size);
    if (!labels.empty()) all.back().labels.push_back(labels[index]);
  }
  return all;
}

}  // namespace convlet::core
