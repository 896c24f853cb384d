#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "app/samples/classes.h"
#include "app/samples/labels.h"
#include "convlet/dataset.h"
#include "data/images.h"

namespace convlet {

struct LabelledImages {
  Images images;
  std::vector<std::int32_t> labels;  // indices into the data set's classes; none if it has none
  /// Targets that are numbers and not classes: a row of Dataset::Impl::target_width() for each
  /// image.
  std::vector<float> values{};
  /// The name of each image's file. Empty if they have none.
  std::vector<std::string> names{};
  SampleDetails details{};

  bool has_answers() const { return !labels.empty() || !values.empty(); }
  std::span<const float> values_of(std::size_t index) const {
    const std::size_t width = values.size() / images.count();
    return std::span(values).subspan(index * width, width);
  }
};

/// By Split.
using Splits = std::array<LabelledImages, 3>;

struct Dataset::Impl {
  std::string name;
  ImageShape shape;
  Classes classes;  // or the names of the labels or targets
  Resize resize = Resize::stretch;
  bool inverted = false;
  Splits splits{};
  std::vector<SkippedFile> skipped{};
  ObjectiveKind objective = ObjectiveKind::classification;
  TableSpec table{};
  std::string description{};
  std::vector<std::string> files{};
  PixelSpec pixels{};
  std::string layout{};
  std::string image_column{};
  std::optional<Photos> photos{};
  /// Reads the same samples with other options.
  std::function<Dataset(const DatasetOptions&)> reopen{};
  bool in_glyph_frame = false;    // it was opened with DatasetOptions::glyphs
  Grouping grouping{};            // that the samples' groups came from
  Grouping asked_grouping{};      // that it was opened with
  bool grouped_by_array = false;  // and not by a table's column
  Resample resample = Resample::bilinear;
  bool was_resized = false;  // any of its images

  /// Undoes what only serves training, for a caller who is given the samples: a table's offsets,
  /// and the range of 0 to 1 for signed pixels. `values` are whole samples with their channels
  /// last.
  void restore_numbers(std::span<float> values) const;
  /// With all that describes this data, but no samples.
  Impl empty_like() const;
  int target_width() const {
    return objective == ObjectiveKind::classification ? 0 : static_cast<int>(classes.names.size());
  }
  bool is_table() const { return !table.inputs.empty(); }
  /// For messages.
  const char* samples_are() const { return is_table() ? "rows" : "images"; }
  /// Its file, or else as in "data.csv[12]".
  std::string sample_name(Split split, int index) const;

  /// The training split, unless it has no samples.
  const LabelledImages& first_split() const;
  /// That of every split.
  DType dtype() const;
  /// Whether the values lie far from the range of black to white, as 12 bits in 16 or Hounsfield
  /// units do. A model must then standardize them. It reads the training images.
  bool needs_normalizing() const;

  LabelledImages& operator[](Split split) { return splits.at(place_of(split)); }
  const LabelledImages& operator[](Split split) const { return splits.at(place_of(split)); }
  /// Fails for Split::all.
  static std::size_t place_of(Split split);
};

}  // namespace convlet
