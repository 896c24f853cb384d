#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convlet/dataset.h"

namespace convlet {

/// The raw label of each sample in a split: a name, a row of numbers, or both for a cell like "12".
class Labels {
 public:
  static constexpr std::int32_t none = -1;
  /// The label of a sample to which no tag applies.
  static constexpr std::string_view no_tags = "[]";

  /// An empty name stands for no label. Names that differ only in Unicode normal form are one.
  void add(std::string_view name);
  /// All rows have one length. NaN is a cell that holds no number.
  void add_numbers(std::span<const double> row);
  void add_from(const Labels& other, std::size_t image);

  bool empty() const { return names.empty() && numbers.empty(); }
  std::size_t count() const { return width > 0 ? numbers.size() / width : of_image.size(); }
  std::span<const double> numbers_of(std::size_t image) const {
    return std::span(numbers).subspan(image * width, width);
  }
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
  std::vector<double> numbers;
  std::size_t width = 0;  // of a row of numbers

 private:
  std::map<std::string, std::int32_t, std::less<>> index_of_;
};

/// What is known of a split's samples besides their inputs and labels. Each list may be empty.
struct SampleDetails {
  Labels groups{};
  /// Groups that are not used for splitting, as when each has one sample. An export keeps them,
  /// since a model may have been trained on other samples from the same groups.
  Labels unused_groups{};
  Labels subgroups{};       // the cells of the column DatasetOptions::by
  Labels ids{};             // the cells of the table's column of ids
  std::vector<int> rows{};  // each sample's place in its table, counting rows that were left out
};

inline constexpr auto all_splits = std::to_array({Split::train, Split::validation, Split::test});
/// What to predict or evaluate when no split is named: the first of these that the data has.
inline constexpr auto splits_to_judge_on =
    std::to_array({Split::test, Split::validation, Split::train});
inline const char* name_of(Split split) {
  return std::array{"train", "validation", "test", "all"}.at(static_cast<std::size_t>(split));
}

}  // namespace convlet
