#include "app/datasets/layouts/row_labels.h"

#include <algorithm>

#include "app/datasets/load/targets.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Whether the column holds booleans as words: yes and no, or x and empty cells.
bool holds_booleans(const Cells& cells) {
  bool has_words = false;
  for (const int row : cells.rows) {
    const std::string cell = cells.column.cell(row);
    if (!boolean_in(cell)) return false;
    has_words = has_words || (!cell.empty() && !number_in(cell));
  }
  return has_words;
}

}  // namespace

RowLabels::RowLabels(Table table, Labelling labelling, const DatasetOptions& options,
                     TablePlace place)
    : table_(std::move(table)),
      labelling_(std::move(labelling)),
      default_split_(place.split),
      wants_subgroups_(!options.by.empty()),
      subgroups_(wants_subgroups_ ? table_.column_called(options.by) : std::nullopt),
      known_classes_(options.class_names.begin(), options.class_names.end()),
      wants_names_(!targets_are_numbers(options.objective)) {
  known_classes_.insert(options.spec.classes.begin(), options.spec.classes.end());
  if (place.is_for_all_rows) labelling_.split.reset();
  std::vector<std::size_t> wanted = labelling_.targets;
  if (labelling_.split) wanted.push_back(*labelling_.split);
  if (subgroups_) wanted.push_back(*subgroups_);
  if (labelling_.groups.group)
    std::ranges::copy(labelling_.groups.never_inputs, std::back_inserter(wanted));
  table_.load(wanted);
  for (const std::size_t c : wanted) columns_[c] = &table_.cells(c).column;

  // A competition's table may leave the labels of its test rows empty.
  for (const std::size_t c : labelling_.targets) {
    for (const int row : table_.loaded->rows)
      if (bool& has_labels = has_labels_.at(static_cast<std::size_t>(split_of(row))); !has_labels)
        has_labels = !cell(c, row).empty();
    if (!labelling_.is_one_hot) read_target(c, options);
  }
}

void RowLabels::read_target(std::size_t column, const DatasetOptions& options) {
  const Cells cells = table_.cells(column);
  ColumnSpec& spec = target_specs_.emplace_back(
      ColumnSpec{.name = table_.name_of(column), .type = ColumnType::target});
  const bool has_several = labelling_.targets.size() > 1;
  if (has_several && holds_booleans(cells)) {
    std::vector<double>& values = numbers_.emplace_back();
    for (const int row : cells.rows)
      values.push_back(boolean_in(cell(column, row)) == true ? 1 : 0);
    return;
  }
  if (!has_several && wants_names_ &&
      (labelling_.lists_tags || options.objective || detect_type(cells) != ColumnType::number))
    return;

  const TableSpec& known = options.spec.table;
  for (const ColumnSpec& one : known.others)
    if (one.type == ColumnType::target && key_of_header(one.name) == key_of_header(spec.name))
      spec = one;
  const std::optional<std::vector<std::string>> listed = spec.missing;
  if (!listed) spec.missing.emplace();
  // A word among the numbers may still turn out to be a class.
  if (!has_several && wants_names_) spec.missing = {"*"};
  detect_format(cells, table_.usual_mark, spec,
                [&](const std::string& warning) { labelling_.warnings.push_back(warning); });
  numbers_.push_back(
      read_numbers(cells, spec, known.is_measured ? known.separator : table_.separator));
  spec.missing = listed;
  if (!known.is_measured) spec.range = range_of(numbers_.back());
}

bool RowLabels::is_labelled(int row) const {
  return has_labels_.at(static_cast<std::size_t>(split_of(row)));
}

bool RowLabels::lacks_target(int row) const {
  if (!is_labelled(row) || labelling_.lists_tags) return false;
  const std::string text = cell(labelling_.targets[0], row);
  if (labelling_.targets.size() > 1 || !wants_names_)
    return std::ranges::any_of(numbers_, [&](const auto& all) { return std::isnan(all[row]); });
  const bool may_be_class = numbers_.empty() && known_classes_.empty() &&
                            is_one_of(lower_case(text), {"-", "--", ".", "none", "missing"});
  return is_missing(text) && !may_be_class && !known_classes_.contains(text);
}

std::string RowLabels::one_hot_class(int row) const {
  std::vector<std::string> marked;
  for (std::size_t i = 0; const std::size_t c : labelling_.targets) {
    if (boolean_in(cell(c, row)) == true)
      marked.push_back(table_.header.empty() ? std::to_string(i) : cell_of(table_.header, c));
    ++i;
  }
  if (marked.empty())
    table_.origin().fail_at(
        row, fmt::format("no class is marked with 1; mark one, remove the row, or add {}",
                         option("objective", "multi-label")));
  if (marked.size() > 1)
    table_.origin().fail_at(
        row, fmt::format("both '{}' and '{}' are marked; mark one class in each row, or add {}",
                         printable(marked[0]), printable(marked[1]),
                         option("objective", "multi-label")));
  return marked[0];
}

std::string RowLabels::name_of(int row) const {
  if (!is_labelled(row)) return {};
  if (labelling_.is_one_hot) return one_hot_class(row);
  if (labelling_.targets.size() > 1) return {};
  std::string text = cell(labelling_.targets[0], row);
  if (labelling_.lists_tags) return text.empty() ? std::string(Labels::no_tags) : text;
  if (text.empty())
    table_.origin().fail_at(row, "the label is empty; give it one, or remove the row");
  // 1.0 is the class 1, but a name such as 007 keeps its zeros.
  if (known_classes_.contains(text) || parse_number<std::int64_t>(text) ||
      columns_.at(labelling_.targets[0])->kind == Column::Kind::categories)
    return text;
  const Quantity quantity = parse_quantity(text);
  const auto [with_point, with_comma] = quantity.value;
  const double number =
      std::isnan(with_point) || (table_.usual_mark.mark == ',' && !std::isnan(with_comma))
          ? with_comma
          : with_point;
  const std::string plain = fmt::format("{}", number);
  const bool is_plain = quantity.unit.empty() && !quantity.is_limit && !std::isnan(number) &&
                        text.find_first_of(".,") != std::string::npos &&
                        (number == std::floor(number) || table_.kind == Table::Kind::features);
  return is_plain || (!std::isnan(number) && known_classes_.contains(plain)) ? plain : text;
}

void RowLabels::add_label(int row, Labels& to) const {
  if (!is_labelled(row) || numbers_.empty() || (wants_names_ && numbers_.size() == 1))
    to.add(name_of(row));
  if (!is_labelled(row) || numbers_.empty()) return;
  std::vector<double> numbers;
  numbers.reserve(numbers_.size());
  for (const std::vector<double>& all : numbers_) numbers.push_back(all[row]);
  to.add_numbers(numbers);
}

Split RowLabels::split_of(int row) const {
  if (!labelling_.split) return default_split_;
  const std::string text = cell(*labelling_.split, row);
  const auto found = labelling_.split_by_cell.find(text);
  if (found == labelling_.split_by_cell.end())
    table_.origin().fail_at(
        row, fmt::format("'{}' is not a split; write train, validation or test", printable(text)));
  return found->second;
}

std::string RowLabels::group_of(int row) const {
  const GroupColumns& groups = labelling_.groups;
  if (!groups.group) return {};
  if (std::string own = cell(*groups.group, row); !is_missing(own)) return own;
  // A row with no patient may still name its lesion.
  for (const std::size_t column : groups.never_inputs)
    if (const std::string other = cell(column, row); !is_missing(other))
      return fmt::format("column {}: {}", column + 1, other);
  return {};
}

std::optional<std::string> RowLabels::subgroup_of(int row) const {
  return subgroups_ ? std::optional(cell(*subgroups_, row)) : std::nullopt;
}

void RowLabels::add_details(int row, SampleDetails& to) const {
  if (labelling_.groups.group) to.groups.add(group_of(row));
  if (const auto subgroup = subgroup_of(row)) to.subgroups.add(*subgroup);
}

std::set<Split> RowLabels::splits() const {
  if (!labelling_.split) return {default_split_};
  std::set<Split> found;
  for (const int row : table_.loaded->rows) found.insert(split_of(row));
  return found;
}

Source RowLabels::source(std::string_view layout_name, std::string_view layout) const {
  Source source{
      table_.path.string(),
      fmt::format("add a column headed 'label', or name one with {}", option("label_column"))};
  source.from_table = true;
  source.layout_name = layout_name;
  source.layout = fmt::format("{} {}", layout, table_.path.filename().string());
  const std::vector<std::size_t>& targets = labelling_.targets;
  if (labelling_.is_one_hot)
    source.layout += fmt::format(" with {} one-hot columns", targets.size());
  else if (!targets.empty())
    source.layout +=
        fmt::format(" with {} {}", targets.size() > 1 ? "targets in columns" : "labels in column",
                    table_.titles(targets));
  source.table = {{},
                  target_specs_,
                  table_.header.empty() ? static_cast<int>(table_.width) : 0,
                  table_.separator};
  if (table_.kind == Table::Kind::manifest || table_.kind == Table::Kind::pixel_cell)
    source.image_column = table_.name_of(table_.image_column);
  if (labelling_.groups.group) source.group_column = table_.name_of(*labelling_.groups.group);
  if (wants_subgroups_ && !subgroups_) source.columns = table_.all_titles();
  if (const auto& split = labelling_.split) {
    source.notes.push_back("splits from column " + table_.title(*split));
    source.table.others.push_back({.name = table_.name_of(*split), .type = ColumnType::split});
  }
  source.warnings = table_.warnings;
  std::ranges::copy(labelling_.warnings, std::back_inserter(source.warnings));
  if (is_data_file(table_.path)) source.data_files = {table_.path};
  return source;
}

}  // namespace convlet
