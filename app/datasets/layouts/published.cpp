// Named data sets such as MNIST. An installed copy is used, or else they are downloaded.
#include <algorithm>
#include <sstream>

#include "app/datasets/layouts/readers.h"
#include "app/formats/data_file.h"
#include "app/system/download.h"
#include "data/byte_stream.h"
#include "runtime/system/cache.h"
#include "runtime/system/environment.h"
#include "runtime/system/platform.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::array file_names{"train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz",
                                "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"};
constexpr std::size_t max_bytes = 64 << 20;

struct Published {
  std::string_view name;
  const char* mirrors;
  /// CRC-32 of the unpacked files, since mirrors compress them differently.
  std::array<std::uint32_t, 4> checksums;
};

constexpr std::array published{
    Published{"mnist",
              "https://ossci-datasets.s3.amazonaws.com/mnist "
              "https://storage.googleapis.com/cvdf-datasets/mnist",
              {0xE9F4D8B3, 0xE0CB4AD2, 0x91373BDF, 0x4AB9EFF9}},
    Published{"fashion-mnist",
              "https://storage.googleapis.com/tensorflow/tf-keras-datasets "
              "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
              {0xB4F29F28, 0x741A4657, 0x678FE0B1, 0x80142C1F}}};

/// Where Debian and Keras put it.
std::optional<fs::path> installed(const std::string& name) {
  std::vector<fs::path> roots = listed_in("XDG_DATA_DIRS");
  if (roots.empty() && !on_windows) roots = {"/usr/local/share", "/usr/share"};
  roots.push_back(home_folder() / ".keras");
  for (const fs::path& root : roots) {
    fs::path folder = root / "datasets" / name;
    std::error_code ignored;
    if (std::ranges::all_of(file_names,
                            [&](const char* file) { return fs::exists(folder / file, ignored); }))
      return folder;
    if (fs::path archive = folder.string() + ".npz"; fs::exists(archive, ignored)) return archive;
  }
  return std::nullopt;
}

fs::path downloaded(const Published& set, const DatasetOptions& options) {
  fs::path folder = cache_folder() / "datasets" / set.name;
  const std::string chosen = environment("CONVLET_MIRROR");
  for (std::size_t i = 0; i < file_names.size(); ++i) {
    Download download{{}, folder / file_names[i], max_bytes, [&](const fs::path& path) {
                        return stream_checksum(open_unpacked(path), max_bytes) == set.checksums[i];
                      }};
    std::istringstream mirrors(chosen.empty() ? set.mirrors : chosen);
    for (std::string mirror; mirrors >> mirror;)
      download.urls.push_back(mirror + (mirror.ends_with('/') ? "" : "/") + file_names[i]);
    if (options.on_progress)
      download.on_progress = [&](std::size_t done, std::size_t total) {
        options.on_progress({std::string("downloading ") + file_names[i], done, total, true});
      };
    download.should_stop = options.should_stop;
    download.fetch();
  }
  return folder;
}

}  // namespace

Sources find_published(const std::string& name, const DatasetOptions& options) {
  std::string plain = lower_case(name);
  std::ranges::replace(plain, '_', '-');
  const auto* set = std::ranges::find(published, plain, &Published::name);
  if (set == published.end()) return {};
  const std::optional<fs::path> found = installed(plain);
  const fs::path path = found ? *found : downloaded(*set, options);
  return has_numpy_name(path) ? numpy_file(path) : find_idx(Listing(path));
}

}  // namespace convlet
