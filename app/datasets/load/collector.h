#pragma once

#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "app/datasets/columns/detect_column.h"
#include "app/datasets/load/source.h"
#include "app/samples/picture.h"
#include "app/samples/pixel_range.h"

namespace convlet {

/// Takes the pictures or rows of any source, gives them the shape and type of a spec, and keeps
/// them.
class Collector {
 public:
  explicit Collector(DatasetOptions options);

  /// If the spec has no shape, detects one that suits the image files of all these.
  void detect_shape(const Sources& sources);
  /// Adds the source's samples. A bad file that is skipped leaves `source.files` and the labels.
  void collect(Source& source);
  /// What has been collected since the last call.
  Images take();
  std::size_t count() { return images().count(); }

  /// The options' spec with their overrides. Image files show their depth only as they are decoded,
  /// so the first split of those sets its pixels.
  DataSpec spec;
  /// For predicting: arrays of other numbers than bytes become floats, and are not rounded.
  bool keeps_precision = false;
  /// If set, arrays in memory are borrowed where they need no change.
  std::shared_ptr<const void> keep_alive;

  std::vector<SkippedFile> skipped;
  /// What was done to the data, in a few words each, for its description.
  std::vector<std::string> notes;
  SampleDetails details;  // of the table that was read last
  /// Says so, if any drawings have been put into the frame of DatasetOptions::glyphs.
  void tell_of_drawings();
  /// Whether any image so far went through the filter.
  bool has_resized() const { return resized_; }

  // For a Source's `read`.
  const DatasetOptions& options() const { return options_; }
  /// The bytes that reading may take now.
  std::size_t room() const;
  ImageShape shape() const { return spec.shape.value_or(ImageShape{}); }
  /// Fails if the numbers cannot go with the spec.
  PixelScale scale_for_array(const std::string& name, const PixelRange& range);
  /// False if these pixels cannot be taken as they are.
  bool borrow(ImageShape stored, DType dtype, std::span<const std::uint8_t> pixels);
  void expect(const std::string& name, ImageShape stored, std::size_t count);
  void add(Picture picture);
  /// One of another size than is wanted may be a drawing, as an image file may.
  void add_from_memory(Picture picture);
  /// Makes the images of the next split floats, whatever the spec's type.
  void hold_floats() { holds_floats_ = true; }
  /// Takes the cells of each of the spec's inputs.
  void add_rows(const std::string& name, std::vector<Cells> inputs, bool are_training_rows);
  void check_channels(const std::string& name, int channels) const;
  /// Each is said once.
  void note(const std::string& words);
  void warn(const std::string& message) const;
  Warn warner() const {
    return [this](const std::string& message) { warn(message); };
  }

 private:
  /// Unset while the depth of image files is still open.
  std::optional<DType> dtype() const;
  PixelScale scale_for(const std::string& name, const PixelRange& range);
  Images& images();
  /// Returns whether it had to be resized.
  bool convert_to_spec(Picture& picture) const;
  void prepare(Picture& picture);
  /// The same, but for one that is not in the frame for glyphs.
  void prepare_glyph(Picture& picture, const GlyphFrame& frame);
  void store(Picture& picture);
  void decode_files(Source& source);
  PixelScale scale_of_files(const std::string& name, std::span<const std::string> files);
  void warn_if_faint(const std::string& name, double peak, double white) const;

  DatasetOptions options_;
  mutable std::set<std::string> warnings_;
  bool holds_floats_ = false;
  std::optional<Images> images_;
  std::size_t expected_ = 0;  // the count that images_ is to reach
  bool transposed_ = false;
  std::atomic<std::size_t> drawings_ = 0;
  std::atomic<bool> resized_ = false;
};

}  // namespace convlet
