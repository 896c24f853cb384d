#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "app/samples/classes.h"
#include "app/samples/labels.h"
#include "app/samples/pictures.h"
#include "convlet/dataset.h"
#include "data/images.h"

namespace convlet {

struct LabelledImages {
  Images images;
  std::vector<std::int32_t> labels;  // indices into the data set's classes; none if it has none
  /// If the task has no class index: a row of Dataset::Impl::target_width() targets for each image.
  std::vector<float> values{};
  /// The name of each image's file. Empty if they have none.
  std::vector<std::string> names{};
  SampleDetails details{};
  /// For a task with masks: each image at its own size. `images` then holds thumbnails, and
  /// `values` each class's share of an image's pixels.
  Pictures whole{};
  /// A class index for each pixel of `whole`, or ignored_pixel. Empty if the split has no masks.
  Pictures masks{};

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
  ImageShape shape;  // for a task with masks, that of the training crops
  TargetNames targets;
  Resize resize = Resize::stretch;
  bool inverted = false;
  Splits splits{};
  std::vector<SkippedFile> skipped{};
  ObjectiveKind objective{};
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
  Grouping grouping{};            // where the samples' groups came from
  Grouping asked_grouping{};      // the option that it was opened with
  bool grouped_by_array = false;  // false if the groups came from a table's column
  Resample resample = Resample::bilinear;
  bool was_resized = false;  // true if any image was
  std::string by{};          // DatasetOptions::by
  std::optional<MaskSpec> masks{};

  /// Restores the user's original numbers: adds a table's offsets, and maps signed pixels back to
  /// -1..1. `values` are whole samples with their channels last.
  void restore_numbers(std::span<float> values) const;
  /// A copy of the description, without the samples.
  Impl empty_like() const;
  int target_width() const { return static_cast<int>(targets.column_names(objective).size()); }
  bool is_table() const { return !table.inputs.empty(); }
  /// Whether the task has masks, so that images are kept at their own sizes.
  bool keeps_whole_images() const { return target_format(objective).is_mask; }
  /// For messages.
  const char* samples_are() const { return is_table() ? "rows" : "images"; }
  /// The sample's file, or else a name such as "data.csv[12]".
  std::string sample_name(Split split, int index) const;

  /// The training split, unless it has no samples.
  const LabelledImages& first_split() const;
  /// The pixel type, which is the same in every split.
  DType dtype() const;
  /// True if the values are far from spanning black to white, as with 12-bit data in 16 bits or
  /// Hounsfield units, so that a model must standardize them. It reads the training images.
  bool needs_normalizing() const;

  LabelledImages& operator[](Split split) { return splits.at(place_of(split)); }
  const LabelledImages& operator[](Split split) const { return splits.at(place_of(split)); }
  /// Fails for Split::all.
  static std::size_t place_of(Split split);
};

}  // namespace convlet
