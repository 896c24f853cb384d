#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "app/datasets/columns/detect_column.h"
#include "app/datasets/load/source.h"
#include "app/samples/pictures.h"
#include "app/samples/pixel_range.h"

namespace convlet {

/// Receives the images or rows of a source, converts them to the spec's shape and type, and stores
/// them.
class Collector {
 public:
  explicit Collector(DatasetOptions options);

  /// If the spec has no shape, chooses one from the image files of all splits.
  void detect_shape(const Sources& sources);
  /// Adds the source's samples. Skipped files are removed from `source.files` and its labels.
  void collect(Source& source);
  /// Removes and returns the samples collected so far.
  Images take();
  /// Whether the task has masks. Images then keep their sizes, and take() gives thumbnails.
  bool keeps_whole_images() const;
  /// Likewise removes and returns the images at their own sizes. Empty for other tasks.
  Pictures take_whole() { return std::exchange(whole_, whole_.empty_like()); }
  std::size_t count() { return images().count(); }

  /// DatasetOptions::spec, overridden by the other options. For image files, `pixels` is set once
  /// the first split is decoded, since only that reveals their bit depth.
  DataSpec spec;
  /// For prediction: arrays of any type but uint8 are kept as floats, without rounding.
  bool keeps_precision = false;
  /// If set, arrays in memory are borrowed where they need no change.
  std::shared_ptr<const void> keep_alive;

  std::vector<SkippedFile> skipped;
  /// Short notes on how the data was converted, for its description.
  std::vector<std::string> notes;
  /// The EXIF orientation of each whole image that had to be turned upright.
  std::map<std::string, int> orientations;
  SampleDetails details;  // of the table that was read last
  /// Warns if any drawings were centred because of DatasetOptions::glyphs.
  void warn_of_drawings();
  /// Whether any image has been resized so far.
  bool has_resized() const { return resized_; }

  // For a Source's `read`.
  const DatasetOptions& options() const { return options_; }
  /// The memory budget for reading, in bytes.
  std::size_t room() const;
  /// Of the images that take() gives.
  ImageShape shape() const;
  /// How to scale an array's values to pixels. Fails if its range is incompatible with the spec.
  PixelScale scale_for_array(const std::string& name, const PixelRange& range);
  /// Uses the caller's memory without a copy. Returns false if the pixels need converting.
  bool borrow(ImageShape stored, DType dtype, std::span<const std::uint8_t> pixels);
  void expect(const std::string& name, ImageShape stored, std::size_t count);
  void add(Picture picture);
  /// Like add, but an image of another size is centred if it is a drawing, as an image file is.
  void add_from_memory(Picture picture);
  /// Makes the images of the next split floats, whatever the spec's type.
  void hold_floats() { holds_floats_ = true; }
  /// Takes the cells of each of the spec's inputs.
  void add_rows(const std::string& name, std::vector<Cells> inputs, bool are_training_rows);
  void check_channels(const std::string& name, int channels) const;
  /// Repeated notes and warnings are dropped.
  void note(const std::string& words);
  void warn(const std::string& message) const;
  Warn warner() const {
    return [this](const std::string& message) { warn(message); };
  }

 private:
  /// Unset until the bit depth of the image files is known.
  std::optional<DType> dtype() const;
  PixelScale scale_for(const std::string& name, const PixelRange& range);
  Images& images();
  /// Returns whether it had to be resized.
  bool convert_to_spec(Picture& picture) const;
  void prepare(Picture& picture);
  /// Like prepare, but centres the image if it is a drawing that is not centred yet.
  void prepare_glyph(Picture& picture, const GlyphFrame& frame);
  void store(Picture& picture);
  void deepen(DType dtype);
  void decode_files(Source& source);
  PixelScale scale_of_files(const std::string& name, std::span<const std::string> files);
  void warn_if_faint(const std::string& name, double peak, double white) const;

  DatasetOptions options_;
  mutable std::set<std::string> warnings_;
  bool holds_floats_ = false;
  std::optional<Images> images_;
  Pictures whole_;
  std::size_t expected_ = 0;  // the count that images_ is to reach
  bool transposed_ = false;
  std::atomic<std::size_t> drawings_ = 0;
  std::atomic<bool> resized_ = false;
};

}  // namespace convlet
