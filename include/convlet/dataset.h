/// docs/data.md lists what can be read, and how.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convlet/tensor.h"

namespace convlet {

/// `all` is only for PredictOptions::split, and stands for the other three together.
enum class Split { train, validation, test, all };

/// What a model predicts for each sample.
enum class ObjectiveKind {
  classification,  ///< one of several classes
  multi_label,     ///< for each of several labels, whether it applies
  regression,      ///< one or several numbers, each with its noise
};

inline constexpr std::array all_objectives{ObjectiveKind::classification,
                                           ObjectiveKind::multi_label, ObjectiveKind::regression};

/// "classification", "multi-label" or "regression"
std::string to_string(ObjectiveKind objective);

/// A column of a table, as a model takes it.
struct TableColumn {
  std::string name{};  ///< empty for an array's, which go by their order
  /// Of text: each has an input of 0 or 1. An empty one stands for missing cells.
  std::vector<std::string> categories{};
  /// A date is its number of days, and a sine and a cosine each for the year, the week and the day.
  bool is_date = false;
  double fill = 0;             ///< what stands in for a missing number; NaN if nothing can
  bool marks_missing = false;  ///< a last input is 1 where it does
  double least =
      -std::numeric_limits<double>::infinity();  ///< with `most`, what numbers are clamped to
  double most = std::numeric_limits<double>::infinity();
  bool day_first = false;  ///< in a date such as 1/2/2024

  bool operator==(const TableColumn&) const = default;
};

/// A row of a table is a sample like an image, of the shape Nx1x1 for N inputs.
struct TableLayout {
  std::vector<TableColumn> inputs{};   ///< empty for images
  std::vector<std::string> targets{};  ///< the columns that held what is predicted, if any did
  std::string id{};                    ///< the column that tells the rows apart, if any does
  int width_without_header = 0;  ///< if it had none. The columns' names are then their numbers
  bool has_decimal_commas = false;
};

/// Where the samples' groups come from. A group, such as one patient's scans, stays on one side of
/// every split.
struct Grouping {
  std::string column{};  ///< of a table, or "none" if groups were turned off
  /// A regular expression, whose first capture in a file's name is the group.
  std::string pattern{};

  bool empty() const { return column.empty() && pattern.empty(); }
  bool operator==(const Grouping&) const = default;
};

/// Whether a column with this header, such as "patient_id", may name a person or a recording.
bool is_group_header(std::string_view header);
/// Which of these arrays holds the groups: one called "groups", or else one that names a person or
/// a recording. Each has a name, and a value for every sample.
std::optional<std::string> find_group_column(
    const std::map<std::string, std::vector<std::string>>& columns);
/// A stand-in for each group's name, which does not reveal it. A name always gets the same one,
/// for as long as the user's cache folder lasts.
std::vector<std::string> pseudonyms(std::vector<std::string> groups);

/// How an image gets other proportions.
enum class Resize {
  stretch,  ///< all of it is kept
  crop,     ///< its middle is kept, undistorted
};

/// What the numbers in arrays, tables and files of floats stand for.
enum class NumberScale {
  pixels,         ///< 0 is black, and white is 1, 255 or 65535
  signed_pixels,  ///< -1 is black, and 1 is white
  unscaled,       ///< measurements, which are kept as they are
};

/// Work that takes a while before any result: `task` is "decoding", say, or "downloading NAME".
struct LoadProgress {
  std::string task;
  std::size_t done = 0;
  std::size_t total = 0;  ///< 0 if it is not known
  bool in_bytes = false;  ///< or else in images
};

/// Where the training images have their glyph, if they are centred ones, as MNIST's digits are.
/// Lengths are in pixels.
struct GlyphFrame {
  double size = 0;  ///< the longer side of the ink's bounding box
  double x = 0;
  double y = 0;
  bool by_mass = true;  ///< what lies at x and y is the centre of mass, or else that of the box
  double stroke = 0;    ///< the width
  bool dark_ink = false;
};

/// What a look at a few of the training images tells, if they are photos.
struct Photos {
  std::size_t count = 0;  ///< in all splits
  int side = 0;           ///< the usual shorter side, or about 256 if that is more
};

struct DatasetOptions {
  /// The classes in the order wanted. For data with numbers as labels, names for those numbers.
  std::vector<std::string> class_names{};
  /// What images are converted to. If unset they keep their size, except that image files become
  /// 64x64 if their sizes differ or have a side over 256.
  std::optional<ImageShape> shape{};
  Resize resize = Resize::stretch;
  bool invert = false;          ///< swaps dark and light
  bool skip_bad_files = false;  ///< leaves out image files that cannot be read, with a warning
  bool need_labels = true;      ///< refuses images that have none
  bool test_only = false;       ///< reads no other split, if there is a test split
  /// A split of more bytes is kept in a scratch file. If unset, an eighth of the free memory.
  std::optional<std::size_t> max_memory{};
  int threads = 0;  ///< for decoding; 0 takes the cores that this process may use
  std::function<void(const std::string&)> on_warning{};
  std::function<void(const LoadProgress&)> on_progress{};
  /// Asked while data is read. If it says yes, the call throws ErrorKind::interrupted.
  std::function<bool()> should_stop{};
  /// In a table, the columns with the labels, and with the images' files or pixels. If empty, they
  /// are told from their names and contents.
  std::string label_column{};
  std::string image_column{};
  /// What pixels are converted to. If unset they keep their depth.
  std::optional<PixelType> pixel_type{};
  /// The most bytes that the whole process may use. Fewer images are decoded at once to keep within
  /// it, and one that cannot fit is refused with ErrorKind::memory.
  std::optional<std::size_t> memory_limit{};
  /// Counts only with a pixel_type. Without one, it is told from the numbers.
  NumberScale number_scale = NumberScale::pixels;
  /// With a shape: a glyph that is drawn or photographed in an image file is cut out, and put into
  /// this frame. Images that are in it already stay as they are.
  std::optional<GlyphFrame> glyphs{};
  /// Called before the data is read, if it is photos. It may change how they are read.
  std::function<void(const Photos&, DatasetOptions&)> on_photos{};
  bool warn_if_unlabelled = true;  ///< of images that are kept though they have no labels

  /// If unset, it is told from the labels. Whole numbers are classes.
  std::optional<ObjectiveKind> objective{};
  /// The columns to predict, by name or by number from 1.
  std::vector<std::string> target{};
  /// That of the training rows, whose columns are then found by name. If empty, one is made.
  TableLayout table{};

  /// The column of groups, by name or by number from 1, or an array's name, or "none". If empty, a
  /// repeating column that names a person or a recording is taken.
  std::string group{};
  std::string group_pattern{};  ///< see Grouping::pattern
  /// That of the training data. It applies where the data has it, unless one of those two is set.
  Grouping training_grouping{};
};

/// Random changes to training images, drawn anew in each epoch. 0 turns one off.
struct Augmentation {
  int shift = 0;      ///< the most pixels to move, along each axis
  double crop = 0;    ///< the least share of the area to enlarge to the whole
  bool flip = false;  ///< mirrors half of the images, left to right
  double rotate = 0;  ///< the most degrees, either way
  double erase = 0;   ///< the chance of blacking out a rectangle

  /// From "shift=2,flip,rotate". A bare name takes a usual amount.
  static Augmentation parse(std::string_view text);
  std::string to_string() const;

  bool operator==(const Augmentation&) const = default;
};

struct SkippedFile {
  std::string path;
  std::string reason;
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
};

/// A split of no images is left out. The others have one shape and pixel type. In flat rows of
/// floats, NaN is a missing number.
struct MemoryData {
  Samples train{};
  Samples validation{};
  Samples test{};
  /// If empty, the classes are named "0", "1" and so on, up to the largest label. With targets,
  /// these are their names.
  std::vector<std::string> class_names{};
  /// If set, images whose channels come last are borrowed and not copied. The Dataset holds this
  /// for as long as it reads them, and they must not change until then.
  std::shared_ptr<const void> keep_alive{};
  /// For targets. If unset, rows of several 0s and 1s are labels, and all others are numbers.
  std::optional<ObjectiveKind> objective{};
  /// For flat rows of floats, so that a model finds its columns in a table by name.
  std::vector<std::string> column_names{};
};

/// What a model is to be run on. Each image is given the model's shape, as its training images
/// were.
struct Inputs {
  /// Each is an image file, a folder of them, or what Dataset::open takes.
  std::vector<std::string> paths{};
  /// Of any shapes. They follow the paths' images, and are named "images[0]" and so on.
  std::vector<ImageView> images{};
};

/// Labelled images or rows of a table, in up to three splits. It never changes, and copies share
/// the images.
class Dataset {
 public:
  /// `source` is a path, or one of the names "digits", "mnist" and "fashion-mnist".
  /// For a model that exists, start from Model::data_options.
  static Dataset open(const std::string& source, const DatasetOptions& options = {});
  static Dataset from_memory(const MemoryData& data);

  /// Whether the images are as these options would make them. Those from memory keep their type.
  bool is_read_as(const DatasetOptions& options) const;
  /// This data if they are. If not, its files are read again, or its images in memory converted.
  Dataset read_as(const DatasetOptions& options) const;

  /// One line on how the data was read.
  const std::string& description() const;
  /// The paths on disk that were read.
  const std::vector<std::string>& files() const;

  ObjectiveKind objective() const;
  /// Or the labels of multi-label data. Empty for regression, and if the images have no labels.
  const std::vector<std::string>& classes() const;
  /// Of the columns of targets(): the labels, or the numbers to predict. Empty for classes.
  const std::vector<std::string>& target_names() const;
  const TableLayout& table() const;
  ImageShape shape() const;
  PixelType pixel_type() const;
  /// 0 if the data has no such split.
  std::size_t size(Split split) const;

  Tensor images(Split split, std::size_t first, std::size_t count) const;
  /// Indices into classes(). Empty if the split has no labels.
  std::vector<int> labels(Split split) const;
  /// (count, numbers for each image), for data with targets and not classes. Else it is empty.
  Tensor targets(Split split) const;
  /// The name of each sample's group. Empty if the split has no groups.
  std::vector<std::string> groups(Split split) const;
  /// The file of each image. Empty if they came from an array or a table of numbers.
  const std::vector<std::string>& image_files(Split split) const;
  /// A copy of some of a split's images, as the training split of data with the same classes.
  Dataset subset(Split split, std::span<const std::size_t> indices) const;

  const std::vector<SkippedFile>& skipped() const;
  /// Whether some of the images are in a scratch file, for want of memory.
  bool streams() const;

  /// For numpy.load: x_train (count, height, width, channels) and y_train, likewise for the other
  /// splits, and x for images without labels. Any groups go to groups_train and so on, as
  /// pseudonyms(), and the names of the classes or targets to convlet_classes. If
  /// `groups` is set, it replaces the data's own: a name for each sample of all splits, or no
  /// names.
  void save_npz(const std::filesystem::path& path,
                const std::optional<std::vector<std::string>>& groups = {}) const;
  /// A PNG with a row of images for each class.
  void save_preview(const std::filesystem::path& path, const Augmentation& augmentation = {},
                    std::uint64_t seed = 0) const;

  struct Impl;  ///< for Convlet's own use
  const Impl& impl() const { return *impl_; }

 private:
  explicit Dataset(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace convlet
