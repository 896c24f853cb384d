// Each layout of data that Convlet knows. A find_ function gives no sources if it sees none of its
// own, and fails if it sees one that is wrong.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "app/datasets/load/source.h"
#include "app/formats/data_file.h"

namespace convlet {

namespace fs = std::filesystem;

/// What the readers of folders and tables share while they look for data.
struct Search {
  const DatasetOptions& options;
  bool wants_labels;            // or else only images, to predict
  bool wants_all_rows = false;  // see Wanted
  std::vector<std::shared_ptr<const void>> archives{};
};

/// Its runs of letters, in lower case.
std::vector<std::string> words_of(std::string_view name);
/// From one of its words, as in "valid", "seg_train" or "xtest".
std::optional<Split> split_named(std::string_view name);
/// The same, where `all` are the names that the data gives to its splits: "eval" is the test split
/// beside "val", and "PublicTest" is for validation beside "PrivateTest".
std::optional<Split> split_among(std::string_view name, const std::vector<std::string>& all);
/// The name in snake case, without any word for a split: "trainPatientID" gives "patient_id".
std::string without_split(std::string_view name);

/// Calls visit(listing) for `folder` and all below it, until that returns false. Links are
/// followed, as sets are often put together with them, but not back up.
void walk_folders(const fs::path& folder, const Search& search,
                  const std::function<bool(const Listing&)>& visit, bool skip_unreadable = false);

Sources find_idx(const Listing& listing);
bool has_idx_name(const fs::path& path);
/// With the labels that lie beside it.
Source idx_file(const fs::path& path);
Sources built_in_digits();

/// Empty unless `name` is that of a published data set, which is then downloaded if need be.
Sources find_published(const std::string& name, const DatasetOptions& options);

Sources find_cifar(const Listing& listing);

/// Fails, naming `convlet import`, if this is such a file as that reads, or a folder with one.
void refuse_containers(const fs::path& path, const Search& search);

Sources find_numpy(const Listing& listing);
bool has_numpy_name(const fs::path& path);
Sources numpy_file(const fs::path& path);

/// CUB-200 and the sets that copy it: images.txt, train_test_split.txt and class folders.
Sources find_birds(const Listing& listing, const Search& search);

/// A manifest, or a table of pixels or of features.
Sources table_file(const fs::path& path, const Search& search);
Sources table_in_memory(const std::shared_ptr<const Frame>& frame, const Search& search);
bool has_table_name(const fs::path& path);
/// By its content, whatever its name.
bool looks_like_table(const fs::path& path);

/// Class folders, tables, or images without labels, with or without splits above them.
Sources find_images_and_tables(const Listing& listing, const Search& search);

/// What a folder's images give when its tables are passed over.
struct FolderReading {
  Sources sources;
  bool has_splits = false;  // which folders are named for
  bool doubtful = false;    // whether the folders are classes: they may only share the images out
};
/// Chooses between that and the folder's tables. In a split's folder, all is one training split.
Sources with_tables(const Listing& listing, FolderReading folders, const Search& search,
                    bool in_split);

}  // namespace convlet
