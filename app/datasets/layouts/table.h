// Tables that list image files, which are called manifests, and tables of pixels or of features.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "app/datasets/layouts/image_finder.h"
#include "app/formats/cells.h"

namespace convlet {

/// What a table's first rows tell.
struct Table {
  enum class Kind : std::uint8_t { manifest, pixel_columns, pixel_cell, features };
  /// A narrower table of numbers is more likely to be about images than to hold them.
  static constexpr std::size_t usual_pixel_columns = 64;

  /// Empty if it has no rows of data. Beside images, a table is about those or is of no use.
  static std::optional<Table> open(const fs::path& path, ImageFinder& finder, const Search& search,
                                   bool beside_images = false);

  fs::path path;
  char separator;
  std::function<bool()> should_stop;
  std::size_t first_line = 0;
  Csv::Row header{};  // empty if there is none
  Csv::Row keys{};    // the header in lower case, without blanks and punctuation
  std::vector<Csv::Row> sample{};
  std::size_t width = 0;
  Kind kind = Kind::manifest;
  std::size_t image_column = 0;
  double share_found = 0;  // of the images that the sample lists
  std::vector<std::string> warnings{};
  Thousands thousands = Thousands::neither;

  /// The first column that the header calls by one of the names, trying them in their order.
  std::optional<std::size_t> column(std::span<const std::string_view> names) const;
  /// By its name, or else by its number from 1.
  std::optional<std::size_t> column_called(const std::string& name) const;
  /// The same, for the value of an option. Fails if there is none.
  std::size_t chosen_column(const std::string& name, std::string_view option_name) const;
  /// For messages: its name in quotes, or its number.
  std::string title(std::size_t column) const;
  std::string titles(const std::vector<std::size_t>& columns) const;
  /// Whether it only numbers the rows, as pandas's first does.
  bool is_index(std::size_t column) const;
  /// Whether each row has one 1 among its columns of 0 and 1, and those are most of its columns.
  bool looks_one_hot() const;
  /// Calls visit(csv) for each row of data.
  void for_each_row(const std::function<void(const Csv&)>& visit) const;
};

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

/// Which of a table's columns give each row's class or targets, its split and its group.
class Labelling {
 public:
  /// `columns` are those that hold no images.
  Labelling(const Table& table, std::vector<std::size_t> columns, GroupColumns group_columns,
            const Search& search);

  /// The column that the options or the header name as the label.
  static std::optional<std::size_t> named_label(const Table& table, const Search& search);
  static std::optional<std::size_t> named_split(const Table& table);
  /// Those, and all the targets that the options name.
  static std::vector<std::size_t> named_columns(const Table& table, const Search& search);

  /// Empty if the table has no labels, or none for that row's split. 1.0 is the class 1.
  std::string label_of(const Csv& csv) const;
  /// Whether a cell that label_of needs is missing.
  bool lacks_target(const Csv& csv) const;
  std::optional<Split> split_of(const Csv& csv) const;
  /// Empty if the row has none.
  std::string group_of(const Csv& csv) const;
  /// Those that its rows name, or else the one given.
  std::set<Split> splits_in(const Table& table, Split otherwise) const;
  /// A source of that layout with no images yet.
  Source source(const Table& table, std::string_view layout) const;

  std::optional<std::size_t> label;
  std::vector<std::size_t> one_hot;
  std::vector<std::size_t> several;  // labels or numbers, whose cells are passed on together
  std::optional<std::size_t> split;
  std::map<std::string, Split> split_by_cell;
  GroupColumns groups;
  bool is_sure = false;  // of the label, and did not just take what was left

 private:
  struct Profile;
  void choose_split(const Table& table, std::map<std::size_t, Profile>& profiles);
  void choose_label(const Table& table, std::map<std::size_t, Profile>& profiles,
                    std::optional<ObjectiveKind> objective);

  std::vector<std::size_t> answer_columns() const;
  bool has_no_labels(const Csv& csv) const;
  std::string answer_in(const Csv& csv, std::size_t column) const;

  bool lists_tags_ = false;
  bool targets_are_numbers_ = false;
  std::vector<std::string> named_classes_;  // by the options, and so no marks of a missing label
  std::optional<Thousands> thousands_;      // if the labels may be written as prices are
  Csv::Row class_names_;                    // of `one_hot`
  std::array<bool, 3> unlabelled_{};        // by Split
  std::vector<std::string> warnings_;
};

struct TableReading {
  Sources sources;
  bool is_sure = false;  // of its labels
};

/// How rows are shared among the splits.
struct TablePlace {
  Split split = Split::train;     // for the rows that name none
  bool splits_by_folder = false;  // unless their image lies in a split's folder
};

TableReading read_manifest(const Table& table, ImageFinder& finder, const Search& search,
                           TablePlace place);
TableReading read_pixel_table(const Table& table, const Search& search, Split split);
TableReading read_feature_table(const Table& table, const Search& search, Split split);

// In table_purpose.cpp.
bool is_about_images(const Table& table, const DatasetOptions& options);
/// Whether the first of these rows of features is their header.
bool heads_features(std::span<const Csv::Row> rows, Thousands thousands,
                    const DatasetOptions& options);

// In feature_columns.cpp.
using RowFilter = std::function<bool(const Csv&)>;
/// Equal for cells that stand for one category.
std::string key_of_category(const std::string& cell);
/// Makes the collector's layout. Removes from `columns` those that are left out, and warns of them.
void survey_columns(const Table& table, std::vector<std::size_t>& columns,
                    const GroupColumns& groups, const RowFilter& is_wanted, Collector& collector);

[[noreturn]] void not_utf8(const fs::path& table);
[[noreturn]] void no_rows(const fs::path& table);

}  // namespace convlet
