// CIFAR's binary format. A record is a label (CIFAR-100: a coarse and a fine one) and 3x32x32
// bytes.
#include <algorithm>
#include <sstream>

#include "app/datasets/layouts/pixel_values.h"
#include "app/datasets/layouts/readers.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr ImageShape cifar_shape{3, 32, 32};
constexpr std::size_t image_bytes = 3072;

std::vector<std::string> class_names(const fs::path& path) {
  std::vector<std::string> names;
  std::istringstream lines(is_data_file(path) ? read_data_file(path, 1 << 16) : "");
  for (std::string line; std::getline(lines, line);)
    if (!trimmed(line).empty()) names.emplace_back(trimmed(line));
  return names;
}

/// Calls visit(record) for each one, and expect(path, count) before those of each file.
void for_each_record(const std::vector<fs::path>& paths, bool hundred, const auto& expect,
                     const auto& visit) {
  const std::size_t record_bytes = image_bytes + (hundred ? 2 : 1);
  for (const fs::path& path : paths) {
    const ByteStream file = open_data_file(path);
    const std::size_t size = file.packed_bytes;
    if (size == 0 || size % record_bytes != 0) {
      const std::string_view cause = failed_download(file.take(32));
      if (!cause.empty()) fail("{}: {}", path.string(), cause);
      fail("{} is cut short: its {} bytes are not whole records of {}; copy or download it again",
           path.string(), size, record_bytes);
    }
    expect(path.string(), size / record_bytes);
    for (std::size_t start = 0; start < size; start += record_bytes) visit(file.take(record_bytes));
  }
}

Source cifar_source(const std::vector<fs::path>& paths, bool hundred) {
  Source source{.name = paths[0].string(), .data_files = paths};
  const std::vector<std::string> names =
      class_names(paths[0].parent_path() / (hundred ? "fine_label_names.txt" : "batches.meta.txt"));
  std::string file;
  for_each_record(
      paths, hundred, [&](const std::string& path, std::size_t /*count*/) { file = path; },
      [&](const std::string& record) {
        const std::size_t label = static_cast<std::uint8_t>(record[hundred ? 1 : 0]);
        if (label >= (names.empty() ? (hundred ? 100 : 10) : names.size()))
          fail("{} is damaged: it has the label {}; download it again", file, label);
        source.labels.add(names.empty() ? std::to_string(label) : names[label]);
      });
  source.detect = [](Collector& collector) {
    if (!collector.spec.shape) collector.spec.shape = cifar_shape;
  };
  source.read = [=](Collector& collector) {
    for_each_record(
        paths, hundred,
        [&](const std::string& path, std::size_t count) {
          collector.expect(path, cifar_shape, count);
        },
        [&](const std::string& record) {
          Picture picture{cifar_shape, {record.end() - image_bytes, record.end()}};
          interleave_channels(picture);
          collector.add(std::move(picture));
        });
  };
  return source;
}

}  // namespace

Sources find_cifar(const Listing& listing) {
  Sources sources;
  const auto add = [&](Split split, bool hundred, const auto& is_wanted) {
    std::vector<fs::path> paths;
    for (const std::string& name : listing.files)
      if (is_wanted(name)) paths.push_back(listing.folder / name);
    if (!paths.empty()) sources.add(split, cifar_source(paths, hundred), listing.folder.string());
  };
  add(Split::train, false, [](const std::string& name) {
    return name.starts_with("data_batch_") && name.ends_with(".bin");
  });
  add(Split::test, false, [](const std::string& name) { return name == "test_batch.bin"; });
  add(Split::train, true, [](const std::string& name) { return name == "train.bin"; });
  add(Split::test, true, [](const std::string& name) { return name == "test.bin"; });

  return sources;
}

}  // namespace convlet
