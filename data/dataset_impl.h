#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "convlet/dataset.h"
#include "data/images.h"

namespace convlet {

struct LabelledImages {
  Images images;
  std::vector<std::int32_t> labels;  // indices into the data set's classes
};

struct Dataset::Impl {
  std::string name;
  ImageShape shape;
  std::vector<std::string> classes;
  std::array<LabelledImages, 3> splits;

  const LabelledImages& operator[](Split split) const {
    return splits.at(static_cast<std::size_t>(split));
  }
};

inline constexpr std::array<const char*, 3> split_names{"train", "validation", "test"};
/// What to predict or evaluate when no split is named: the first of these that the data has.
inline constexpr std::array splits_to_judge_on{Split::test, Split::validation, Split::train};

/// For each class `found` in `source`, its index in `wanted`. They are matched by name, except
/// that numbers stand for places in a list of names. `wanted_by` says whose list that is.
std::vector<int> match_classes(const std::vector<std::string>& found,
                               const std::vector<std::string>& wanted, const std::string& source,
                               std::string_view wanted_by);

/// Fails unless there are at least two, all different and none empty.
void check_class_names(const std::vector<std::string>& names);

}  // namespace convlet
