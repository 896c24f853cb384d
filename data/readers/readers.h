// Each layout of data that Convlet knows. A find_ function gives no sources if it sees none of its
// own, and fails if it sees one that is wrong.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/readers/data_file.h"
#include "data/source.h"

namespace convlet {

namespace fs = std::filesystem;

/// Its runs of letters, in lower case.
std::vector<std::string> words_of(std::string_view name);
/// From one of its words, as in "valid", "seg_train" or "xtest".
std::optional<Split> split_named(std::string_view name);

Sources find_idx(const Listing& listing);
bool has_idx_name(const fs::path& path);
/// With the labels that lie beside it.
Source idx_file(const fs::path& path);
Sources built_in_digits();

/// Empty unless `name` is that of a published data set, which is then downloaded if need be.
Sources find_published(const std::string& name, const DatasetOptions& options);

Sources find_cifar(const Listing& listing);

Sources find_numpy(const Listing& listing);
bool has_numpy_name(const fs::path& path);
Sources numpy_file(const fs::path& path);

/// A manifest, or a table of pixels.
Sources table_file(const fs::path& path);
bool has_table_name(const fs::path& path);

/// Class folders, with or without splits above them, or else images without labels.
Sources find_image_folders(const Listing& listing);

}  // namespace convlet
