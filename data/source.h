// What the readers find at a path, before any pixel is read.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "convlet/dataset.h"
#include "data/readers/name_list.h"

namespace convlet {

class Collector;

/// The labels of a split, as its files spell them.
class Labels {
 public:
  static constexpr std::int32_t none = -1;
  /// Stands between the cells of a label that has several.
  static constexpr char between = '\x1F';
  /// The label of a sample to which no tag applies.
  static constexpr std::string_view no_tags = "\x1E";

  /// An empty name stands for no label. Names that differ only in Unicode normal form are one.
  void add(std::string_view name);

  /// Empty if the image has none.
  std::string name_of(std::size_t image) const {
    return of_image.empty() || of_image[image] == none ? "" : names[of_image[image]];
  }
  std::vector<std::string> name_of_each() const {
    std::vector<std::string> all(of_image.size());
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = name_of(i);
    return all;
  }

  std::vector<std::string> names;
  std::vector<std::int32_t> of_image;  // indices into `names`

 private:
  std::map<std::string, std::int32_t, std::less<>> index_of_;
};

/// What is known of a split's samples besides their inputs and labels. Each list may be empty.
struct SampleDetails {
  Labels groups{};
  /// Groups that are not used for splitting, as when each has one sample. An export keeps them,
  /// since a model may have been trained on other samples from the same groups.
  Labels unused_groups{};
  Labels ids{};             // the cells of TableLayout::id
  std::vector<int> rows{};  // each sample's place in its table, counting rows that were left out
};

/// An array beside the images that is not their labels, such as patient_id.
struct SideArray {
  std::string name;  // without any word for its split
  /// Empty unless the array has one value for each of `count` samples.
  std::function<std::vector<std::string>(std::size_t count)> read;
};

/// One split: either image files, or a function that reads many images from a file.
struct Source {
  std::string name;
  std::string how_to_label{};  // the fix, should it have no labels

  std::vector<std::string> files{};  // for the Collector: all of `listed`, or a block of them
  Labels labels{};
  std::function<Labels(Collector&)> read{};

  std::vector<SkippedFile> skipped{};
  bool typed_labels = false;   // by hand, so that "Cat" may mean "cat"
  bool stored_labels = false;  // in an array. Labels that are neither are the names of folders
  bool emnist = false;         // stored transposed, and its letters count from 1

  NameList listed{};                                // the image files
  std::string layout{};                             // in a few words, for Dataset::description
  std::vector<std::string> notes{};                 // likewise
  std::vector<std::string> warnings{};              // to be given if the source is used
  std::vector<std::filesystem::path> data_files{};  // tables and arrays
  std::vector<std::string> target_columns{};        // the headers of those that the labels are from
  std::string group_column{};                       // its header, if the table has one
  std::unordered_map<std::string, std::string> group_by_file{};  // from a manifest, by normal_path
  std::vector<SideArray> side_arrays{};

  void add(std::string_view file, std::string_view label) {
    listed.push_back(file);
    labels.add(label);
  }
};

/// By Split. What has no splits stands for a training split.
struct Sources {
  std::array<std::optional<Source>, 3> splits;
  std::vector<std::shared_ptr<const void>> archives{};  // open for as long as they are read
  std::vector<std::string> class_names{};    // if the labels are places in a list that the data has
  std::optional<ObjectiveKind> objective{};  // if the data says

  std::optional<Source>& operator[](Split split) {
    return splits.at(static_cast<std::size_t>(split));
  }
  /// Fails if another source of `owner` has that place.
  void add(Split split, Source source, const std::string& owner);
  /// The first split that there is, or null.
  Source* first() {
    for (std::optional<Source>& source : splits)
      if (source) return &*source;
    return nullptr;
  }
  bool empty() const { return !splits[0] && !splits[1] && !splits[2]; }
};

/// One spelling for "a/b.png" and "./a/b.png".
inline std::string normal_path(const std::string& file) {
  return std::filesystem::path(file).lexically_normal().generic_string();
}

/// `source` is a path or a data set's name. Fails if there are no images.
Sources find_sources(const std::string& source, const DatasetOptions& options,
                     bool wants_labels = true);

inline constexpr std::array all_splits{Split::train, Split::validation, Split::test};
/// What to predict or evaluate when no split is named: the first of these that the data has.
inline constexpr std::array splits_to_judge_on{Split::test, Split::validation, Split::train};
inline const char* name_of(Split split) {
  return std::array{"train", "validation", "test", "all"}.at(static_cast<std::size_t>(split));
}

}  // namespace convlet
