#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "app/datasets/load/source.h"
#include "data/picture.h"
#include "data/pixel_range.h"

namespace convlet {

/// Takes the pictures of any source, gives them one shape and type, and keeps them. Unless a type
/// is asked for, the first split decides it.
class Collector {
 public:
  explicit Collector(DatasetOptions options);

  /// If no shape was asked for, takes one that suits the image files of all these.
  void choose_shape(const Sources& sources);
  /// Adds the source's images. A bad file that is skipped leaves `source.files` and the labels.
  Labels collect(Source& source);
  /// What has been collected since the last call.
  Images take();
  std::size_t count() { return images().count(); }

  NumberScale number_scale() const { return number_scale_; }

  std::vector<SkippedFile> skipped;
  /// What was done to the data, in a few words each, for its description.
  std::vector<std::string> notes;
  /// These are the options', or else what the first split makes them.
  std::optional<ObjectiveKind> objective;
  TableLayout table;
  SampleDetails details;  // of the table that was read last
  /// Says so, if any drawings have been put into the frame of DatasetOptions::glyphs.
  void tell_of_drawings();

  // For a Source's `read`.
  const DatasetOptions& options() const { return options_; }
  /// The bytes that reading may take now.
  std::size_t room() const;
  /// Fails if the numbers cannot go with the data so far, or with the type that was asked for.
  PixelScale scale_for(const std::string& name, const PixelRange& range);
  void expect(const std::string& name, ImageShape stored, std::size_t count);
  void add(Picture picture);
  /// One of another size than is wanted may be a drawing, as an image file may.
  void add_from_memory(Picture picture);
  /// The same for the rows of `table`, any number at a time.
  void expect_rows(const std::string& name, std::size_t count);
  void add_rows(std::span<const float> inputs);
  void check_channels(const std::string& name, int channels) const;
  /// Each is said once.
  void note(const std::string& words);
  void warn(const std::string& message) const;

 private:
  ImageShape shape() const { return shape_.value_or(ImageShape{}); }
  Images& images();
  void prepare(Picture& picture) const;
  /// The same, but for one that is not in the frame for glyphs.
  void prepare_glyph(Picture& picture, const GlyphFrame& frame);
  void store(Picture& picture);
  void decode_files(Source& source);
  PixelScale scale_of_files(const std::string& name, std::span<const std::string> files);
  void warn_if_faint(const std::string& name, double peak, double white) const;

  DatasetOptions options_;
  std::optional<ImageShape> shape_;
  std::optional<DType> dtype_;
  NumberScale number_scale_ = NumberScale::pixels;
  std::optional<Images> images_;
  std::size_t expected_ = 0;  // the count that images_ is to reach
  bool transposed_ = false;
  std::atomic<std::size_t> drawings_ = 0;
};

}  // namespace convlet
