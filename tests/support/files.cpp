#include "tests/support/files.h"

#include <zlib.h>

#include <fstream>
#include <iterator>
#include <random>
#include <regex>

#include "convlet/error.h"
#include "runtime/graph/random.h"

namespace convlet::test {

// Tests give the same results on a machine that has a GPU.
const int without_gpu = (set_variable("CONVLET_CUDA_DISABLE", "driver"), 0);
// And on one that has a network.
const int without_hub = (set_variable("HF_HUB_OFFLINE", "1"), 0);

void InFolder::SetUp() {
  folder_ = std::filesystem::temp_directory_path() /
            ("convlet тест 試験 " + std::to_string(std::random_device()()));
  ASSERT_TRUE(std::filesystem::create_directory(folder_));
  set_variable("XDG_CACHE_HOME", folder_.string() + "-cache");
  before_ = std::filesystem::current_path();
  std::filesystem::current_path(folder_);
}

void InFolder::TearDown() {
  std::filesystem::current_path(before_);
  std::filesystem::remove_all(folder_);
  std::filesystem::remove_all(folder_.string() + "-cache");
}

void write(const std::filesystem::path& path, const std::string& content) {
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << content;
}

std::string read(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void copy_files(const std::filesystem::path& from, const std::filesystem::path& to) {
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(from))
    write(to / file.filename(), read(file));
}

std::string gzipped(const std::string& content) {
  gzFile file = gzopen("gzipped.tmp", "wb");
  gzwrite(file, content.data(), content.size());
  gzclose(file);
  std::string packed = read("gzipped.tmp");
  std::filesystem::remove("gzipped.tmp");
  return packed;
}

std::string idx(const std::vector<std::uint32_t>& shape, const std::string& values, char type) {
  std::string bytes{0, 0, type, static_cast<char>(shape.size())};
  for (const std::uint32_t size : shape)
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(size >> shift);
  return bytes + values;
}

void write_stripes(const std::filesystem::path& folder, const std::string& split, int count,
                   const std::vector<int>& labels) {
  RandomStream random(split.size(), RandomStream::Purpose::weights, count);
  std::string pixels;
  std::string label_bytes;
  for (int i = 0; i < count; ++i) {
    const int label = labels[i % labels.size()];
    label_bytes += static_cast<char>(label);
    for (int pixel = 0; pixel < 64; ++pixel)
      pixels += static_cast<char>(static_cast<int>(100 * random.uniform()) +
                                  (pixel / 8 == label % 8 ? 150 : 0));
  }
  const auto size = static_cast<std::uint32_t>(count);
  write(folder / (split + "-images-idx3-ubyte"), idx({size, 8, 8}, pixels));
  write(folder / (split + "-labels-idx1-ubyte"), idx({size}, label_bytes));
}

bool has_match(const std::string& text, const std::string& pattern) {
  return std::regex_search(text, std::regex(pattern));
}

void write_masked_images(const std::filesystem::path& folder, int count) {
  for (int i = 0; i < count; ++i) {
    const int width = 9 + i % 3;
    std::string image = "P5 " + std::to_string(width) + " 7 255\n", mask = image;
    for (int at = 0; at < 7 * width; ++at) {
      const int level = (at + 11 * i) * (at + 3) * 37 % 251;
      image += static_cast<char>(level);
      mask += static_cast<char>(level / 100);
    }
    write(folder / "images" / (std::to_string(i) + ".pgm"), image);
    write(folder / "masks" / (std::to_string(i) + ".pgm"), mask);
  }
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace convlet::test
