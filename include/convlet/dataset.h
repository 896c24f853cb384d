/// docs/reference/data.md lists what can be read, and how.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convlet/data_spec.h"
#include "convlet/frame.h"
#include "convlet/tensor.h"

namespace convlet {

/// `all` is only for PredictOptions::split, and stands for the other three together.
enum class Split { train, validation, test, all };

/// Whether a column with this header, such as "patient_id", may name a person or a recording.
bool is_group_header(std::string_view header);
/// Which of these arrays holds the groups: one called "groups", or else one that names a person or
/// a recording. Each has a name, and a value for every sample.
std::optional<std::string> find_group_column(
    const std::map<std::string, std::vector<std::string>>& columns);
/// A keyed hash of each group's name. A name keeps its pseudonym as long as the user's cache folder
/// exists.
std::vector<std::string> pseudonyms(std::vector<std::string> groups);

/// The progress of a slow step. `task` is "decoding" or "downloading NAME", for example.
struct LoadProgress {
  std::string task;
  std::size_t done = 0;
  std::size_t total = 0;  ///< 0 if it is not known
  bool in_bytes = false;  ///< or else in images
};

/// The size and position of the glyph in centred training images, such as MNIST's digits. Lengths
/// are in pixels.
struct GlyphFrame {
  double size = 0;  ///< the longer side of the ink's bounding box
  double x = 0;
  double y = 0;
  bool by_mass = true;  ///< (x, y) is the centre of mass, or else of the bounding box
  double stroke = 0;    ///< the width
  bool dark_ink = false;
};

/// Found by sampling the training images, if they are photos.
struct Photos {
  std::size_t count = 0;  ///< in all splits
  int side = 0;           ///< the usual shorter side, or about 256 if that is more
};

struct DatasetOptions {
  /// The classes in the order wanted. For data with numbers as labels, names for those numbers.
  std::vector<std::string> class_names{};
  /// What images are converted to. If unset they keep their size, except that image files become
  /// 64x64 if their sizes differ or have a side over 256. Images with masks are never resized: for
  /// them it gives the channels, and the size of the training crops.
  std::optional<ImageShape> shape{};
  std::optional<Resize> resize{};  ///< if unset, as in `spec`
  std::optional<bool> invert{};    ///< swaps dark and light. If unset, as in `spec`
  bool skip_bad_files = false;     ///< leaves out image files that cannot be read, with a warning
  bool need_labels = true;         ///< refuses images that have none
  bool test_only = false;          ///< reads no other split, if there is a test split
  /// A split larger than this many bytes is kept in a scratch file. The default is an eighth of the
  /// free memory.
  std::optional<std::size_t> max_memory{};
  int threads = 0;  ///< for decoding; 0 takes the cores that this process may use
  std::function<void(const std::string&)> on_warning{};
  std::function<void(const LoadProgress&)> on_progress{};
  /// Polled while data is read. If it returns true, the call throws ErrorKind::interrupted.
  std::function<bool()> should_stop{};
  /// A table's label column, and its column of image files or pixels. If empty, they are detected.
  std::string label_column{};
  std::string image_column{};
  /// The most bytes that the whole process may use. Fewer images are decoded at once to keep within
  /// it, and one that cannot fit is refused with ErrorKind::memory.
  std::optional<std::size_t> memory_limit{};
  /// Requires `shape`. A drawn or photographed glyph in an image file is cropped, scaled and
  /// centred to this frame. Images that already fit it are unchanged.
  std::optional<GlyphFrame> glyphs{};
  /// Called before the data is read, if it is photos. It may change how they are read.
  std::function<void(const Photos&, DatasetOptions&)> on_photos{};
  bool warn_if_unlabelled = true;  ///< warns if images without labels are kept

  /// If unset, it is detected from the labels.
  std::optional<ObjectiveKind> objective{};
  /// The columns to predict, by name or by number from 1.
  std::vector<std::string> target{};

  /// The column of groups, by name or by number from 1, or an array's name, or "none". If empty, a
  /// repeating column that names a person or a recording is taken.
  std::string group{};
  std::string group_pattern{};  ///< see Grouping::pattern

  /// Settings that were detected earlier, as from a model's training data. The other options
  /// override it. Its grouping applies only if the data has that column.
  DataSpec spec{};
  std::optional<Resample> resample{};  ///< if unset, the spec's, or else bilinear
  std::string by{};                    ///< a column or an array to keep for EvaluateOptions::by
  /// Pixels with this value in a mask count for nothing. If unset, it is the spec's, or else 255
  /// where that stands beside class numbers.
  std::optional<int> ignore_value{};
  /// For fine-tuning: masks whose values the spec does not know are new classes, and no error.
  bool allows_new_classes = false;

  Resize chosen_resize() const { return resize.value_or(spec.resize); }
  bool inverts() const { return invert.value_or(spec.invert); }
  Resample chosen_resample() const {
    return resample.value_or(spec.resample.value_or(Resample::bilinear));
  }
};

/// Random changes to training images, drawn anew in each epoch. 0 turns one off.
struct Augmentation {
  int shift = 0;      ///< the maximum shift in pixels, along each axis
  double crop = 0;    ///< the minimum fraction of the area that a crop keeps
  bool flip = false;  ///< mirrors half of the images, left to right
  double rotate = 0;  ///< the maximum angle in degrees, in either direction
  double erase = 0;   ///< the chance of blacking out a rectangle

  /// Parses "shift=2,flip,rotate". A name without a value gets a default amount.
  static Augmentation parse(std::string_view text);
  std::string to_string() const;

  bool operator==(const Augmentation&) const = default;
};

struct SkippedFile {
  std::string path;
  std::string reason;
};

/// An array in the caller's memory, with the last index varying fastest.
struct ArrayView {
  const void* values = nullptr;
  char kind = 'f';  ///< as in NumPy: u, i, f, b (bool) or U (text in UTF-32)
  int bytes = 4;    ///< of one value
  std::vector<std::int64_t> shape{};
  /// For four dimensions. If unset, it is detected from the sizes.
  std::optional<bool> channels_first{};
};

/// One split in the caller's memory, with labels, or targets, or neither.
struct Samples {
  ImageView images{};
  /// A class for each image, counted from 0.
  std::span<const int> labels{};
  /// A row of numbers for each image. All rows of all splits have one length.
  std::span<const float> targets{};
  /// The name of each image's group, or none. An empty name is a group of its own.
  std::span<const std::string> groups{};

  /// In place of the first three: arrays that are read as x_train and y_train of an .npz are.
  std::optional<ArrayView> x{};
  std::optional<ArrayView> y{};
  /// In place of all those: a table that is read as a CSV file is.
  std::shared_ptr<const Frame> table{};
};

/// A split of no samples is left out. In flat rows of floats, NaN is a missing number.
struct MemoryData {
  Samples train{};
  Samples validation{};
  Samples test{};
  /// If empty, Samples::labels are named "0", "1" and so on, up to the largest. With targets, these
  /// are their names.
  std::vector<std::string> class_names{};
  /// If set, the arrays are borrowed and not copied. The Dataset holds this for as long as it reads
  /// them, and they must not change until then.
  std::shared_ptr<const void> keep_alive{};
  /// For Samples::targets. If unset, rows of several 0s and 1s are labels, and all others are
  /// numbers.
  std::optional<ObjectiveKind> objective{};
  /// The headers of the columns of Samples::y, if they have any.
  std::vector<std::string> target_names{};
};

/// Labelled images or rows of a table, in up to three splits. It never changes, and copies share
/// the images.
class Dataset {
 public:
  /// `source` is the path of data or of a saved DataSpec, or one of the names "digits", "mnist" and
  /// "fashion-mnist".
  /// For a model that exists, start from Model::data_options.
  static Dataset open(const std::string& source, const DatasetOptions& options = {});
  static Dataset from_memory(const MemoryData& data,
                             const DatasetOptions& options = {.need_labels = false});

  /// Whether reading the data with these options would give the same samples.
  bool is_read_as(const DatasetOptions& options) const;
  /// Returns this data if is_read_as(options), and otherwise reads it again. Fails if its files
  /// have changed.
  Dataset read_as(const DatasetOptions& options) const;

  /// All that was detected or given.
  DataSpec spec() const;
  /// One line on how the data was read.
  const std::string& description() const;
  /// The paths on disk that were read.
  const std::vector<std::string>& files() const;

  ObjectiveKind objective() const;
  /// The class names, or the labels of multi-label data. Empty for regression and unlabelled data.
  const std::vector<std::string>& classes() const;
  /// The names of the columns of targets(). Empty for classification.
  const std::vector<std::string>& target_names() const;
  const TableSpec& table() const;
  /// For images with masks, this is the shape of the training crops.
  ImageShape shape() const;
  PixelType pixel_type() const;
  /// None unless the training images are centred glyphs.
  std::optional<GlyphFrame> glyph_frame() const;
  /// 0 if the data has no such split.
  std::size_t size(Split split) const;

  /// In the rows of a table, NaN is a missing number. Images with masks are given whole, and it
  /// fails if those asked for differ in size.
  Tensor images(Split split, std::size_t first, std::size_t count) const;
  /// One image, as (channels, height, width).
  Tensor image(Split split, std::size_t index) const;
  /// Whether the split's images have masks.
  bool has_masks(Split split) const;
  /// The mask of image(split, index), as (height, width). It holds indices into classes(), and -1
  /// for pixels that count for nothing.
  Tensor mask(Split split, std::size_t index) const;
  /// Indices into classes(). Empty unless each image of the split has one class.
  std::vector<int> labels(Split split) const;
  /// (count, numbers for each image), for data with targets and not classes or masks. Else it is
  /// empty.
  Tensor targets(Split split) const;
  /// The name of each sample's group. Empty if the split has no groups.
  std::vector<std::string> groups(Split split) const;
  /// The file of each image. Empty if they came from an array or a table of numbers.
  const std::vector<std::string>& image_files(Split split) const;
  /// A copy of some of a split's images, as the training split of data with the same classes.
  Dataset subset(Split split, std::span<const std::size_t> indices) const;

  const std::vector<SkippedFile>& skipped() const;
  /// Whether some images are kept in a scratch file because they do not fit in memory.
  bool streams() const;

  /// For numpy.load: x_train (count, height, width, channels) and y_train, likewise for the other
  /// splits, and x for images without labels. Any groups go to groups_train and so on, as
  /// pseudonyms(), and the names of the classes or targets to convlet_classes. If
  /// `groups` is set, it replaces the data's own: a name for each sample of all splits, or no
  /// names.
  void save_npz(const std::filesystem::path& path,
                const std::optional<std::vector<std::string>>& groups = {}) const;
  /// A PNG with a row of images for each class, or with each image beside its mask.
  void save_preview(const std::filesystem::path& path, const Augmentation& augmentation = {},
                    std::uint64_t seed = 0) const;

  struct Impl;  ///< for Convlet's own use
  explicit Dataset(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  const Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<const Impl> impl_;
};

/// The inputs of a prediction. Each image is preprocessed as the training images were.
struct Inputs {
  /// Each is an image file, a folder of them, or what Dataset::open takes.
  std::vector<std::string> paths{};
  /// Of any shapes. They follow the paths' images, and are named "images[0]" and so on.
  std::vector<ImageView> images{};
  /// These follow those in turn.
  std::vector<std::shared_ptr<const Frame>> tables{};
  std::vector<Dataset> data{};
};

}  // namespace convlet
