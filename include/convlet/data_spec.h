/// How data is read. It is detected once, a model stores it, and later data is read by it.
/// docs/reference/data-spec.md describes its file.
#pragma once

#include <array>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "convlet/tensor.h"

namespace convlet {

/// What a model predicts for each sample.
enum class ObjectiveKind {
  classification,  ///< one of several classes
  multi_label,     ///< for each of several labels, whether it applies
  regression,      ///< one or several numbers, each with its noise
  segmentation,    ///< one of several classes for each pixel
};

inline constexpr auto all_objectives =
    std::to_array({ObjectiveKind::classification, ObjectiveKind::multi_label,
                   ObjectiveKind::regression, ObjectiveKind::segmentation});

/// "classification", "multi-label", "regression" or "segmentation"
std::string to_string(ObjectiveKind objective);

/// Where the samples' groups come from. A group, such as one patient's scans, stays on one side of
/// every split.
struct Grouping {
  std::string column{};  ///< of a table, or "none" if groups were turned off
  /// A regular expression, whose first capture in a file's name is the group.
  std::string pattern{};

  bool empty() const { return column.empty() && pattern.empty(); }
  bool operator==(const Grouping&) const = default;
};

/// How an image is fitted to another aspect ratio.
enum class Resize {
  stretch,  ///< all of it is kept
  crop,     ///< its middle is kept, undistorted
};

/// The filter that an image is resized with. The first four are Pillow's.
enum class Resample {
  nearest,
  bilinear,
  bicubic,
  lanczos,
  bilinear_no_antialias,  ///< the default of TensorFlow and OpenCV. It crops at whole pixels
  draft,  ///< bilinear, after a large JPEG is decoded at a part of its size, which is quicker
};

inline constexpr auto resample_names =
    std::to_array({"nearest", "bilinear", "bicubic", "lanczos", "bilinear-no-antialias", "draft"});

/// What the values in arrays, tables and float images represent.
enum class NumberScale {
  pixels,         ///< 0 is black, and white is 1, 255 or 65535
  signed_pixels,  ///< -1 is black, and 1 is white
  unscaled,       ///< measurements, which are kept as they are
};

struct PixelSpec {
  PixelType type = PixelType::uint8;  ///< the type that the images are stored as
  NumberScale scale = NumberScale::pixels;
  double white = 0;  ///< the training arrays' white level; 0 for bytes or image files
  /// For an imported network that does not scale its input: floats are passed on unchanged, unless
  /// they clearly range from 0 to 255.
  bool takes_any_floats = false;
  /// What the numbers measure, such as "Hounsfield units", if the data says. Later data that says
  /// otherwise is refused.
  std::string unit{};
  /// For a model of 16-bit images that fill little of their range, as 12 bits do: an 8-bit image
  /// whose mean exceeds this fraction of white is on another scale, and is refused.
  double highest_mean = 1;

  bool operator==(const PixelSpec& other) const {
    return type == other.type && scale == other.scale && white == other.white;
  }
};

/// What a pixel of a mask file holds.
enum class MaskKind {
  numbers,  ///< a grey value, or a number in an array
  palette,  ///< an index into the file's palette
  colours,  ///< a colour, written as 0xRRGGBB
};

/// How the pixels of masks become classes.
struct MaskSpec {
  MaskKind kind = MaskKind::numbers;
  std::vector<int> values{};   ///< of each class
  std::vector<int> palette{};  ///< for MaskKind::palette, the colour of each index as 0xRRGGBB
  /// Pixels with this value count for nothing. Among colours, 0 to 255 stand for shades of grey.
  std::optional<int> ignored{};
  /// There are two classes, whose edges JPEG or resizing has blurred. Each pixel takes the nearer.
  bool is_blurred = false;

  bool operator==(const MaskSpec&) const = default;
};

/// The first four are inputs.
enum class ColumnType { number, category, date, time, target, split, id, ignored };

/// In a date such as 1/2/2024.
enum class DateOrder { unknown, month_first, day_first };

struct NumberRange {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();

  bool has(double number) const { return number >= least && number <= most; }
  bool operator==(const NumberRange&) const = default;
};

struct ColumnSpec {
  std::string name{};  ///< empty for an array's columns, which are matched by position
  ColumnType type = ColumnType::number;

  char decimal_mark = 0;  ///< '.' or ','; 0 if it is still to be detected
  std::string unit{};     ///< such as "km", "%" or "$", which a number may carry
  DateOrder date_order = DateOrder::unknown;
  /// Words or numbers that count as missing, besides NA and the like. "*" stands for any word. If
  /// unset, they are still to be detected.
  std::optional<std::vector<std::string>> missing{};
  std::vector<std::string> categories{};  ///< an empty one stands for missing cells
  NumberRange clip{};                     ///< numbers are clipped to this
  /// Replaces a missing number. If unset, the mean of the training rows is used.
  std::optional<double> fill{};
  bool is_required = false;  ///< a missing number is an error
  /// Parses cells as the release with model format 3 did: without seconds, time zones, units,
  /// limits such as "<5", or alternative spellings of true and false.
  bool is_of_format_3 = false;

  // These are measured on the training split.
  NumberRange range{};
  double offset = 0;           ///< is subtracted before a number is rounded to float32
  bool marks_missing = false;  ///< adds an input that is 1 if the number is missing

  bool operator==(const ColumnSpec&) const = default;
};

/// A row of a table is a sample like an image, of the shape Nx1x1 for N inputs.
struct TableSpec {
  std::vector<ColumnSpec> inputs{};  ///< empty for images
  std::vector<ColumnSpec> others{};
  int width_without_header = 0;  ///< if it had no header, and so its columns are numbered
  char separator = ',';
  bool is_measured = false;  ///< true for a model's spec, false for one from a spec file

  std::vector<std::string> names_of(ColumnType type) const;
  bool operator==(const TableSpec&) const = default;
};

/// "number", "category" and so on.
std::string to_string(ColumnType type);

/// What is unset or empty is still to be detected.
struct DataSpec {
  std::string source{};  ///< a path, or the name of a data set
  std::string layout{};  ///< such as "folders", "manifest" or "table"
  std::optional<ObjectiveKind> objective{};
  std::vector<std::string> classes{};  ///< or the labels of multi-label data
  std::optional<ImageShape> shape{};
  Resize resize = Resize::stretch;
  bool invert = false;
  std::optional<PixelSpec> pixels{};
  std::string image_column{};
  TableSpec table{};
  Grouping grouping{};
  std::optional<Resample> resample{};
  std::optional<MaskSpec> masks{};

  /// As JSON that a user may edit, and give wherever data goes.
  void save(const std::filesystem::path& path) const;
  static DataSpec load(const std::filesystem::path& path);
};

}  // namespace convlet
