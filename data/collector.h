#pragma once

#include <string>
#include <vector>

#include "data/picture.h"
#include "data/source.h"

namespace convlet {

/// Takes the pictures of any source, gives them one shape, and keeps them.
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

  std::vector<SkippedFile> skipped;

  // For a Source's `read`.
  const DatasetOptions& options() const { return options_; }
  void expect(const std::string& name, ImageShape stored, std::size_t count);
  void add(Picture picture);
  void warn(const std::string& message) const;
  /// If the largest value of some data is far below that of white.
  void warn_if_faint(const std::string& name, double peak, double white) const;

 private:
  Images& images();
  void prepare(Picture& picture) const;
  void decode_files(Source& source);
  void report_progress(std::size_t done, std::size_t total) const;

  DatasetOptions options_;
  std::optional<ImageShape> shape_;
  std::optional<Images> images_;
  bool transposed_ = false;
};

}  // namespace convlet
