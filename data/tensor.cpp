#include "convlet/tensor.h"

#include <array>
#include <utility>

#include "data/images.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {

ImageShape ImageShape::parse(std::string_view text) {
  std::array<int, 3> sizes{};
  std::string_view rest = text;
  for (int& size : sizes) {
    const std::size_t end = &size == &sizes.back() ? rest.size() : rest.find_first_of("xX,");
    size = end == std::string_view::npos ? 0 : parse_number<int>(rest.substr(0, end)).value_or(0);
    if (size < 1)
      fail("'{}' is not an image shape; give channels, height and width, as in 3x32x32",
           printable(text));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return {sizes[0], sizes[1], sizes[2]};
}

std::string ImageShape::to_string() const {
  return fmt::format("{}x{}x{}", channels, height, width);
}

Tensor::Tensor(std::vector<std::int64_t> shape, std::vector<float> values)
    : shape_(std::move(shape)), values_(std::move(values)) {
  double size = 1;
  for (const std::int64_t dimension : shape_) {
    if (dimension < 0) fail("a tensor cannot have the shape {}", to_string(shape_));
    size *= static_cast<double>(dimension);
  }
  if (size != static_cast<double>(values_.size()))
    fail("a tensor of {} needs {} values, not {}", to_string(shape_), size, values_.size());
}

std::string Tensor::npy_header(const std::vector<std::int64_t>& shape, std::string_view type) {
  constexpr std::size_t preamble = 10;  // the magic, the version, and the length of the header
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (", type);
  for (const std::int64_t size : shape) header += fmt::format("{},", size);
  header += ")}";
  header.resize(round_up<std::size_t>(preamble + header.size() + 1, 64) - preamble - 1, ' ');
  header += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size() & 0xFF),
                                       static_cast<char>(header.size() >> 8)};
  return "\x93NUMPY" + version_and_length + header;
}

void Tensor::save_npy(const std::filesystem::path& path) const {
  Replacement file(path);
  file.append(npy_header(shape_));
  file.append(as_text(values_));
  file.commit();
}

}  // namespace convlet
