// The readers for each layout of data. A find_ function returns no sources if the folder has
// another layout, and fails if it has this layout but is malformed.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "app/datasets/load/source.h"
#include "app/formats/data_file.h"

namespace convlet {

namespace fs = std::filesystem;

/// The state that the readers share while they search for data.
struct Search {
  const DatasetOptions& options;
  bool wants_labels;            // false when predicting
  bool wants_all_rows = false;  // see Wanted
  std::vector<std::shared_ptr<const void>> archives{};
};

/// Splits a name into lower-case words, at anything that is not a letter.
std::vector<std::string> words_of(std::string_view name);
/// The split that a name mentions, as in "valid", "seg_train" or "xtest".
std::optional<Split> split_named(std::string_view name);
/// Like split_named, given all the split names in the data. Beside "val", "eval" is the test split.
/// Beside "PrivateTest", "PublicTest" is the validation split.
std::optional<Split> split_among(std::string_view name, const std::vector<std::string>& all);
/// The name in snake case, without any word for a split: "trainPatientID" gives "patient_id".
std::string without_split(std::string_view name);

/// Calls visit(listing) for `folder` and every folder below it, until it returns false. Symbolic
/// links are followed, except those that lead to a parent.
void walk_folders(const fs::path& folder, const Search& search,
                  const std::function<bool(const Listing&)>& visit, bool skip_unreadable = false);

Sources find_idx(const Listing& listing);
bool has_idx_name(const fs::path& path);
/// Also reads the label file in the same folder.
Source idx_file(const fs::path& path);
Sources built_in_digits();

/// Empty unless `name` is that of a published data set, which is then downloaded if need be.
Sources find_published(const std::string& name, const DatasetOptions& options);

Sources find_cifar(const Listing& listing);

/// Fails with advice to run `convlet import`, if the path is or contains a file that needs it.
void refuse_containers(const fs::path& path, const Search& search);

Sources find_numpy(const Listing& listing);
bool has_numpy_name(const fs::path& path);
Sources numpy_file(const fs::path& path);

/// The layout of CUB-200: images.txt, train_test_split.txt and class folders.
Sources find_numbered_lists(const Listing& listing, const Search& search);

/// A manifest, or a table of pixels or of features.
Sources table_file(const fs::path& path, const Search& search);
Sources table_in_memory(const std::shared_ptr<const Frame>& frame, const Search& search);
bool has_table_name(const fs::path& path);
/// Judges by the file's content, and not its name.
bool looks_like_table(const fs::path& path);

/// Class folders, tables, or images without labels, with or without splits above them.
Sources find_images_and_tables(const Listing& listing, const Search& search);

/// Whether a lower-case word of a name marks a mask, as "masks", "gt" and "trainannot" do.
bool is_mask_word(std::string_view word);
/// Images and their masks anywhere below the folder, paired by name.
Sources find_masks(const Listing& listing, const Search& search);

struct MaskExample {
  std::string image;
  std::string mask;
};
/// In mask_content.cpp. Looks at a sample of the files, and returns an image and a mask if many are
/// masks of the others.
std::optional<MaskExample> masks_among(const NameList& files, const Search& search);
/// What an image's name shares with its mask's: "7" for 7.jpg, 7_mask.png, img_7.png and gt7.png.
std::string pairing_key(const std::string& file);

/// Returns an error message if there are detection boxes below the folder. Otherwise empty.
std::string boxes_below(const fs::path& folder, const Search& search);

/// How a folder is read if its tables are ignored.
struct FolderReading {
  Sources sources;
  bool has_splits = false;     // some folders are named after splits
  bool may_be_shards = false;  // the folders may be shards, and not classes
};
/// Chooses between the folders and the tables as the source of labels. With `in_split`, everything
/// is returned as the training split.
Sources with_tables(const Listing& listing, FolderReading folders, const Search& search,
                    bool in_split);

}  // namespace convlet
