#pragma once

#include "app/datasets/layouts/labelling.h"

namespace convlet {

/// Reads each row's label or targets, its split and its group, from the columns that a Labelling
/// names.
class RowLabels {
 public:
  RowLabels(Table table, Labelling labelling, const DatasetOptions& options, TablePlace place);

  const Table& table() const { return table_; }
  const Labelling& labelling() const { return labelling_; }

  /// The row's class or tags. Empty if it has none, or has several targets.
  std::string name_of(int row) const;
  void add_label(int row, Labels& to) const;
  /// Whether a cell that its label needs is missing.
  bool lacks_target(int row) const;
  /// From the split column, or else the table's default split.
  Split split_of(int row) const;
  /// Empty if the row has none.
  std::string group_of(int row) const;
  /// Its cell in the column DatasetOptions::by. None if the table has no such column.
  std::optional<std::string> subgroup_of(int row) const;
  /// Adds those two, where the table has them.
  void add_details(int row, SampleDetails& to) const;
  /// The splits that have rows.
  std::set<Split> splits() const;
  /// A source of that layout with no samples yet.
  Source source(std::string_view layout_name, std::string_view layout) const;

 private:
  void read_target(std::size_t column, const DatasetOptions& options);
  bool is_labelled(int row) const;
  std::string cell(std::size_t column, int row) const { return columns_.at(column)->cell(row); }
  std::string one_hot_class(int row) const;

  Table table_;
  Labelling labelling_;
  Split default_split_;
  bool wants_subgroups_;
  std::optional<std::size_t> subgroups_;
  std::unordered_map<std::size_t, const Column*> columns_;
  std::set<std::string> known_classes_;       // never normalized or taken for missing
  bool wants_names_;                          // false for regression
  std::vector<ColumnSpec> target_specs_;      // one for each of Labelling::targets
  std::vector<std::vector<double>> numbers_;  // likewise; none if the label is only text
  std::array<bool, 3> has_labels_{};          // by Split
};

}  // namespace convlet
