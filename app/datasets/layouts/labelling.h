#pragma once

#include "app/datasets/layouts/table.h"

namespace convlet {

/// Detects which of a table's columns give each row's class or targets, and its split.
class Labelling {
 public:
  /// `columns` are the candidates.
  Labelling(const Table& table, std::vector<std::size_t> columns, GroupColumns group_columns,
            const Search& search);

  /// The column that the options or the header name as the label.
  static std::optional<std::size_t> named_label(const Table& table, const Search& search);
  static std::optional<std::size_t> named_split(const Table& table, const DatasetOptions& options);
  /// The columns of the label and of the split, and all the targets that the options name.
  static std::vector<std::size_t> named_columns(const Table& table, const Search& search);

  std::vector<std::size_t> targets;  // the label's column, or several
  bool is_one_hot = false;           // the targets' headers are then the class names
  bool lists_tags = false;
  bool is_sure = false;  // the label column was named, and not guessed
  std::optional<std::size_t> split;
  std::map<std::string, Split> split_by_cell;
  GroupColumns groups;
  std::vector<std::string> warnings;

 private:
  struct Profile;
  void choose_split(const Table& table, std::map<std::size_t, Profile>& profiles,
                    const TableSpec& spec);
  void choose_label(const Table& table, std::map<std::size_t, Profile>& profiles,
                    std::optional<ObjectiveKind> objective);

  std::optional<std::size_t> label_;
};

}  // namespace convlet
