// What the readers find at a path, before any pixel is read.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convlet/dataset.h"

namespace convlet {

class Collector;

/// The labels of a split, as its files spell them.
class Labels {
 public:
  static constexpr std::int32_t none = -1;

  /// An empty name stands for no label.
  void add(std::string_view name);

  std::vector<std::string> names;
  std::vector<std::int32_t> of_image;  // indices into `names`

 private:
  std::map<std::string, std::int32_t, std::less<>> index_of_;
};

/// One split: either image files, or a function that reads many images from a file.
struct Source {
  std::string name;
  std::string how_to_label;  // the fix, should it have no labels

  std::vector<std::string> files{};
  Labels labels{};
  std::function<Labels(Collector&)> read{};

  std::vector<SkippedFile> skipped{};
  bool typed_labels = false;  // by hand, so that "Cat" may mean "cat"
  bool emnist = false;        // stored transposed, and its letters count from 1
};

/// By Split. What has no splits stands for a training split.
struct Sources {
  std::array<std::optional<Source>, 3> splits;

  std::optional<Source>& operator[](Split split) {
    return splits.at(static_cast<std::size_t>(split));
  }
  /// Fails if another source of `owner` has that place.
  void add(Split split, Source source, const std::string& owner);
  bool empty() const { return !splits[0] && !splits[1] && !splits[2]; }
};

/// `source` is a path or a data set's name. Fails if there are no images.
Sources find_sources(const std::string& source, const DatasetOptions& options);

inline constexpr std::array all_splits{Split::train, Split::validation, Split::test};
/// What to predict or evaluate when no split is named: the first of these that the data has.
inline constexpr std::array splits_to_judge_on{Split::test, Split::validation, Split::train};
inline const char* name_of(Split split) {
  return std::array{"train", "validation", "test"}.at(static_cast<std::size_t>(split));
}

}  // namespace convlet
