// What the layout readers find at a path, before any pixel is read.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "app/formats/array.h"
#include "app/formats/name_list.h"
#include "app/samples/labels.h"
#include "convlet/dataset.h"

namespace convlet {

class Collector;

/// For DataSpec::layout.
inline constexpr auto layout_names =
    std::to_array<std::string_view>({"folders", "image", "manifest", "numbered_lists", "table",
                                     "pixel_table", "arrays", "idx", "cifar"});

/// An extra array with one value per sample, such as patient_id.
struct SideArray {
  std::string name;  // without any word for its split
  /// Empty unless the array has one value for each of `count` samples.
  std::function<std::vector<std::string>(std::size_t count)> read;
};

/// One split: either image files, or a function that reads many images from a file.
struct Source {
  std::string name;
  std::string how_to_label{};  // advice for the message if it has no labels

  std::vector<std::string> files{};  // for the Collector: all of `listed`, or a block of them
  Labels labels{};
  /// Fills in the unset parts of Collector::spec. It is called only for the first split.
  std::function<void(Collector&)> detect{};
  /// Adds the samples, as Collector::spec says.
  std::function<void(Collector&)> read{};

  std::vector<SkippedFile> skipped{};
  bool from_table = false;  // so they may be typed by hand, and "Cat" may mean "cat"
  bool from_array = false;  // if neither is set, the labels are folder names
  bool emnist = false;      // stored transposed, and its letters count from 1

  NameList listed{};                                // the image files
  std::string_view layout_name = "folders";         // one of layout_names
  std::string layout{};                             // in a few words, for Dataset::description
  std::vector<std::string> notes{};                 // likewise
  std::vector<std::string> warnings{};              // shown only if this source is used
  std::vector<std::filesystem::path> data_files{};  // tables and arrays
  TableSpec table{};  // the columns of the labels and of the split, if a table gave those
  std::string image_column{};
  bool has_flat_rows = false;
  std::string group_column{};  // its header, if the table has one
  std::string columns{};       // all the headers, if the table lacks the column DatasetOptions::by
  // From a manifest, by normal_path.
  std::unordered_map<std::string, std::string> group_by_file{}, subgroup_by_file{};
  std::vector<SideArray> side_arrays{};
  std::unordered_map<std::string, std::string> mask_by_file{};  // by normal_path
  std::function<Array()> mask_array{};
  /// Fails if a decoded image cannot be used. Several threads may call it at once.
  std::function<void(const std::string& file, ImageShape)> check_image{};

  bool has_masks() const { return !mask_by_file.empty() || mask_array; }
  bool has_answers() const { return !labels.empty() || has_masks(); }
  std::vector<std::string> target_columns() const { return table.names_of(ColumnType::target); }
  void add(std::string_view file, std::string_view label) {
    listed.push_back(file);
    labels.add(label);
  }
  /// Sets `detect` and `read` to the reader's methods of those names.
  void read_with(const auto& reader) {
    detect = [reader](Collector& collector) { reader->detect(collector); };
    read = [reader](Collector& collector) { reader->read(collector); };
  }
  /// Records that these images of `folder` are skipped for being in no `place`, such as "split".
  void skip_images(const auto& paths, const std::string& folder, const char* place) {
    warnings.push_back(fmt::format("{} images in {}, such as {}, are in no {} and are left out",
                                   paths.size(), folder, *paths.begin(), place));
    for (const std::string& path : paths)
      skipped.push_back({path, fmt::format("it is in no {}", place)});
  }
};

/// Indexed by Split. Data without splits is stored as the training split.
struct Sources {
  std::array<std::optional<Source>, 3> splits{};
  std::vector<std::shared_ptr<const void>> archives{};  // kept open while they are read
  std::shared_ptr<const void> keep_alive{};             // of arrays in memory
  std::vector<std::string> class_names{};  // if the data has a list that its labels index
  bool user_named_classes = false;
  std::optional<ObjectiveKind> objective{};  // if the data says
  std::string unit{};                        // of the pixels, if the data says

  std::optional<Source>& operator[](Split split) {
    return splits.at(static_cast<std::size_t>(split));
  }
  /// Fails if the split already has a source. `owner` is the folder or file, for the message.
  void add(Split split, Source source, const std::string& owner);
  /// The first split that there is, or null.
  Source* first() {
    for (std::optional<Source>& source : splits)
      if (source) return &*source;
    return nullptr;
  }
  bool has_masks() const {
    return std::ranges::any_of(splits, [](const auto& one) { return one && one->has_masks(); });
  }
  bool empty() const { return !splits[0] && !splits[1] && !splits[2]; }
};

/// Gives the same string for "a/b.png" and "./a/b.png".
inline std::string normal_path(const std::string& file) {
  return std::filesystem::path(file).lexically_normal().generic_string();
}

enum class Wanted : std::uint8_t {
  labelled_splits,
  splits,    // to predict
  all_rows,  // to predict, without dividing a single table by its split column
};

/// `source` is a path or a data set's name. Fails if there are no images.
Sources find_sources(const std::string& source, const DatasetOptions& options,
                     Wanted wanted = Wanted::labelled_splits);
Sources find_sources(const std::shared_ptr<const Frame>& table, const DatasetOptions& options,
                     Wanted wanted = Wanted::labelled_splits);

}  // namespace convlet
