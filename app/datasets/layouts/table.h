// A table is a manifest, which lists image files, or holds pixels or features.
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

/// A table in a file or in memory, with its header and its first rows. Copies share the columns
/// that have been loaded.
struct Table {
  enum class Kind : std::uint8_t { manifest, pixel_columns, pixel_cell, features };
  /// A numeric table with fewer columns is more likely a manifest than a table of pixels.
  static constexpr std::size_t usual_pixel_columns = 64;

  /// Empty if it has no rows of data. With `beside_images`, it is never read as features.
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
  double share_found = 0;  // the fraction of the sampled rows whose image exists
  std::vector<std::string> warnings{};
  UsualMark usual_mark{};

  void set_header(Csv::Row row);
  /// The column with the first of these keys that the header has.
  std::optional<std::size_t> column(std::span<const std::string_view> names) const;
  /// Ignores case and punctuation. Fails if two columns have the name.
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
  std::string all_titles() const;
  /// Whether the column is a row index, like the one that pandas writes first.
  bool is_index(std::size_t column) const;
  /// Whether most columns are binary, and most rows have exactly one 1 in them.
  bool looks_one_hot() const;

  /// Names the table and its rows in messages.
  const Origin& origin() const { return loaded->origin; }
  /// Calls visit(index, cells) for each row of data.
  void for_each_row(const std::function<void(int, const Csv::Row&)>& visit) const;
  /// Reads those of the columns that are not in memory yet, in one pass.
  void load(std::vector<std::size_t> columns) const;
  /// The column must be loaded. The result refers to this table and to `rows`.
  Cells cells(std::size_t column, std::span<const int> rows) const;
  Cells cells(std::size_t column) const { return cells(column, loaded->rows); }

  struct Loaded {
    Origin origin;
    std::vector<int> rows;  // 0, 1, 2 and so on
    std::unordered_map<std::size_t, Column> columns;
    std::size_t line_after_empty_cells = 0;  // the last line that follows a row like ",,"
  };
  std::shared_ptr<Loaded> loaded = std::make_shared<Loaded>();
  std::unordered_multimap<std::string, std::size_t> place_by_name{}, place_by_key{};
};

/// Converts to lower case, and removes spaces and punctuation.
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
  bool is_named = false;  // by the options or the model, and not detected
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
  bool is_sure = false;  // the label column was named, and not guessed
};

/// How a table's rows are assigned to splits.
struct TablePlace {
  Split split = Split::train;     // the default
  bool splits_by_folder = false;  // a split folder in an image's path overrides the default
  bool is_for_all_rows = false;   // the default applies even if there is a split column
};

/// In manifest.cpp. Whether a column names image files, and its header or its paths mark them as
/// the masks of those in `images`.
bool is_mask_column(const Table& table, std::size_t column, std::size_t images);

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

[[noreturn]] void no_rows(const fs::path& table);

}  // namespace convlet
