// Tables that list image files, which are called manifests, and tables of pixels or of features.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "app/datasets/columns/detect_column.h"
#include "app/datasets/layouts/image_finder.h"

namespace convlet {

struct TableRow {
  const Csv::Row& cells;
  int index;
  const std::string& table;
  std::size_t line;  // 0 if the table is not a CSV file

  std::string place() const;
  [[noreturn]] void fail_here(std::string_view cause) const;
};

/// A table in a file or in memory, with its header and its first rows. Copies share the columns
/// that have been loaded.
struct Table {
  enum class Kind : std::uint8_t { manifest, pixel_columns, pixel_cell, features };
  /// A narrower table of numbers is more likely to be about images than to hold them.
  static constexpr std::size_t usual_pixel_columns = 64;

  /// Empty if it has no rows of data. Beside images, a table is about those or is of no use.
  static std::optional<Table> open(const fs::path& path, ImageFinder& finder, const Search& search,
                                   bool beside_images = false);
  static std::optional<Table> open(const std::shared_ptr<const Frame>& frame, ImageFinder& finder,
                                   const Search& search, bool beside_images = false);

  fs::path path;
  char separator;
  std::function<bool()> should_stop;
  std::shared_ptr<const Frame> frame{};  // null for a CSV file
  std::size_t first_line = 0;
  Csv::Row header{};  // empty if there is none
  Csv::Row keys{};    // the header in lower case, without blanks and punctuation
  std::vector<Csv::Row> sample{};
  std::size_t width = 0;
  Kind kind = Kind::manifest;
  std::size_t image_column = 0;
  double share_found = 0;  // of the images that the sample lists
  std::vector<std::string> warnings{};
  UsualMark usual_mark{};

  void set_header(Csv::Row row);
  /// The first column that the header calls by one of the names, trying them in their order.
  std::optional<std::size_t> column(std::span<const std::string_view> names) const;
  /// In any letter case and punctuation. Fails if two columns have the name.
  std::optional<std::size_t> column_headed(const std::string& name) const;
  /// By its name, or else by its number from 1.
  std::optional<std::size_t> column_called(const std::string& name) const;
  /// The same, for the value of an option. Fails if there is none.
  std::size_t chosen_column(const std::string& name, std::string_view option_name) const;
  /// Its header, or else its number from 1.
  std::string name_of(std::size_t column) const;
  /// For messages: its name in quotes, or its number.
  std::string title(std::size_t column) const;
  std::string titles(const std::vector<std::size_t>& columns) const;
  /// Whether it only numbers the rows, as pandas's first does.
  bool is_index(std::size_t column) const;
  /// Whether each row has one 1 among its columns of 0 and 1, and those are most of its columns.
  bool looks_one_hot() const;

  void for_each_row(const std::function<void(const TableRow&)>& visit) const;
  /// Reads those of the columns that are not in memory yet, in one pass.
  void load(std::vector<std::size_t> columns) const;
  /// These take a column that is loaded. The result refers to this table and to `rows`.
  Cells cells(std::size_t column, std::span<const int> rows) const;
  Cells cells(std::size_t column) const { return cells(column, loaded->rows); }

  struct Loaded {
    Origin origin;
    std::vector<int> rows;  // 0, 1, 2 and so on
    std::unordered_map<std::size_t, Column> columns;
    std::size_t line_after_empty_cells = 0;  // of the last row that follows such as ",,"
  };
  std::shared_ptr<Loaded> loaded = std::make_shared<Loaded>();
  std::unordered_multimap<std::string, std::size_t> place_by_name{}, place_by_key{};
};

/// In lower case, without blanks and punctuation.
std::string key_of_header(const std::string& cell);

/// In the order of preference.
inline constexpr std::array<std::string_view, 26> image_column_names{
    "path",    "filepath",  "imagepath", "file",   "filename", "imagefilename", "imagefile",
    "imgpath", "imagename", "imgname",   "fname",  "image",    "images",        "img",
    "imageid", "imgid",     "idcode",    "fileid", "photo",    "picture",       "imageurl",
    "name",    "id",        "uid",       "uuid",   "url"};
inline constexpr std::array<std::string_view, 22> label_column_names{
    "label",      "labels",  "class",      "classname",   "classid",    "target",
    "category",   "digit",   "labelname",  "labelid",     "classlabel", "categoryname",
    "categoryid", "classes", "classindex", "groundtruth", "diagnosis",  "dx",
    "species",    "breed",   "emotion",    "choice"};

/// Empty if the row is too short.
const std::string& cell_of(const Csv::Row& row, std::size_t column);
/// The numbers of a cell such as "0 51 255" or "[0, 51, 255]". None if it holds anything else.
std::vector<double> numbers_in(std::string_view cell);

struct GroupColumns {
  std::optional<std::size_t> group{};
  bool is_named = false;  // by the options or the model, and not just found
  /// That column, and any others that name a person or a recording.
  std::vector<std::size_t> never_inputs{};

  bool has(std::size_t column) const { return std::ranges::count(never_inputs, column) > 0; }
};
/// In group_columns.cpp.
GroupColumns find_group_columns(const Table& table, const Search& search);
/// Whether find_group_column could take an array of this name.
bool is_group_array(std::string_view name);

struct TableReading {
  Sources sources;
  bool is_sure = false;  // of its labels
};

/// How rows are shared among the splits.
struct TablePlace {
  Split split = Split::train;     // for the rows that name none
  bool splits_by_folder = false;  // unless their image lies in a split's folder
  bool is_for_all_rows = false;   // even those that name a split
};

TableReading read_manifest(const Table& table, ImageFinder& finder, const Search& search,
                           TablePlace place);
TableReading read_pixel_table(const Table& table, const Search& search, TablePlace place);
TableReading read_feature_table(Table table, const Search& search, TablePlace place);

/// In table_purpose.cpp.
bool is_about_images(const Table& table, const Search& search);
/// In pixel_table.cpp. Whether a table of numbers has an image in each row.
bool has_pixel_columns(const Table& table, const Search& search);
/// In feature_header.cpp. Sets the header, the first line, the sample and the width of a table of
/// features from its first rows. False if it has no rows of data.
bool find_feature_header(Table& table, std::span<const Csv::Row> rows,
                         std::span<const std::size_t> lines, const DatasetOptions& options);

[[noreturn]] void not_utf8(const fs::path& table);
[[noreturn]] void no_rows(const fs::path& table);

}  // namespace convlet
