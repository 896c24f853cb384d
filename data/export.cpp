// Writes arrays for NumPy.
#include <fmt/format.h>
#include <zip.h>

#include <bit>
#include <memory>

#include "data/dataset_impl.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

static_assert(std::endian::native == std::endian::little);

std::string npy_header(const char* type, const std::vector<std::int64_t>& shape) {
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

}  // namespace

void Tensor::save_npy(const std::filesystem::path& path) const {
  Replacement file(path);
  file.append(npy_header("<f4", shape_));
  file.append(as_text(values_));
  file.commit();
}

void Dataset::save_npz(const std::filesystem::path& path) const {
  Replacement file(path);
  const auto close = [](zipFile zip) { return zipClose(zip, nullptr); };
  std::unique_ptr<void, decltype(close)> zip(
      zipOpen64(file.path().string().c_str(), APPEND_STATUS_CREATE));
  const auto check = [&](int status) {
    if (status != ZIP_OK)
      fail("cannot write {}; free some space, or choose another path", path.string());
  };
  const auto write = [&](std::string_view bytes) {
    check(zipWriteInFileInZip(zip.get(), bytes.data(), bytes.size()));
  };
  const auto begin = [&](const std::string& name, const char* type,
                         const std::vector<std::int64_t>& shape) {
    zip_fileinfo dated{};
    dated.tmz_date = {0, 0, 0, 1, 0, 1980};
    check(zipOpenNewFileInZip64(zip.get(), (name + ".npy").c_str(), &dated, nullptr, 0, nullptr, 0,
                                nullptr, 0, 0, 1));
    write(npy_header(type, shape));
  };

  for (const Split split : all_splits) {
    const Images& images = impl()[split].images;
    const std::vector<std::int32_t>& labels = impl()[split].labels;
    if (images.count() == 0) continue;
    const std::string suffix =
        classes().empty() && split == Split::train ? "" : std::string("_") + name_of(split);
    begin("x" + suffix, "|u1", {images.count(), shape().height, shape().width, shape().channels});
    images.in_blocks([&](std::size_t /*offset*/, std::span<const std::uint8_t> pixels) {
      write(as_text(pixels));
    });
    if (labels.empty()) continue;
    begin("y" + suffix, "<i8", {images.count()});
    write(as_text(std::vector<std::int64_t>(labels.begin(), labels.end())));
  }
  check(close(zip.release()));
  file.commit();
}

}  // namespace convlet
