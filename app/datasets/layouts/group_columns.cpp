// Finds the columns of a table, or the arrays, that name a person or a recording.
#include <algorithm>
#include <cmath>
#include <map>

#include "app/datasets/layouts/labelling.h"
#include "app/datasets/load/groups.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

struct GroupNoun {
  std::string_view word;
  bool needs_id;  // it is a group only beside a word such as "id"
};

/// A person has several lesions or recordings, so people come first.
constexpr auto group_nouns =
    std::to_array<GroupNoun>({{"patient", false},      {"subject", false},
                              {"subj", false},         {"participant", false},
                              {"person", false},       {"speaker", false},
                              {"mrn", false},          {"usubjid", false},
                              {"email", false},        {"user", true},
                              {"customer", true},      {"client", true},
                              {"student", true},       {"employee", true},
                              {"donor", true},         {"individual", true},
                              {"animal", true},        {"mouse", true},
                              {"rat", true},           {"driver", true},
                              {"writer", true},        {"pt", true},
                              {"case", true},          {"specimen", true},
                              {"lesion", false},       {"recording", false},
                              {"video", false},        {"clip", true},
                              {"session", true},       {"slide", true},
                              {"exam", true},          {"scan", true},
                              {"studyinstance", true}, {"seriesinstance", true}});

struct GroupHeader {
  std::size_t rank;  // the lowest is preferred
  bool has_id;       // as "patient_id" has, and "patient" has not
};

/// Whether the letters are the noun and a word for an id. A weaker word, such as "code", counts
/// only at the end of a header: "patient_code" is an id, and "patient_code_status" is not.
bool spells_id_of(std::string_view noun, std::string_view letters, bool ends_header) {
  if (letters.starts_with("id") && letters.substr(2) == noun) return true;
  if (!letters.starts_with(noun)) return false;
  const std::string_view rest = letters.substr(noun.size());
  return is_one_of(rest, {"id", "uid", "uuid", "identifier"}) ||
         (ends_header && is_one_of(rest, {"no", "nr", "nbr", "num", "number", "code", "key", "name",
                                          "address", "ref", "hash", "file", "filename", "path"}));
}

std::optional<GroupHeader> parse_group_header(std::string_view header) {
  constexpr std::size_t longest = 100;
  const std::vector<std::string> words = words_of(header.substr(0, longest));
  std::optional<GroupHeader> best;
  for (std::size_t first = 0; first < words.size(); ++first) {
    std::string letters;
    for (std::size_t last = first; last < words.size(); ++last) {
      letters += words[last];
      const bool ends_header = last + 1 == words.size();
      for (std::size_t rank = 0; rank < (best ? best->rank : group_nouns.size()); ++rank) {
        const auto [noun, needs_id] = group_nouns.at(rank);
        if (spells_id_of(noun, letters, ends_header))
          best = GroupHeader{rank, true};
        else if (!needs_id && first == 0 && ends_header && letters == noun)
          best = GroupHeader{rank, false};
      }
    }
  }
  return best;
}

/// Also accepts plurals and "group". A table's header does not, since there "patients" is usually a
/// count and "group" a treatment.
std::optional<GroupHeader> parse_array_name(std::string_view name) {
  if (name.ends_with('s') && !parse_group_header(name)) name.remove_suffix(1);
  if (name == "group" || name == "group_id") return GroupHeader{0, name == "group_id"};
  return parse_group_header(name);
}

bool is_email_address(const std::string& cell) {
  const std::size_t at = cell.find('@');
  return at != std::string::npos && at > 0 && cell.find('.', at + 2) != std::string::npos &&
         !names_an_image(cell);  // such as icon@2x.png
}

bool holds_email_addresses(const Table& table, std::size_t column) {
  std::size_t filled = 0, addresses = 0;
  for (const Csv::Row& row : table.sample) {
    filled += is_missing(cell_of(row, column)) ? 0 : 1;
    addresses += is_email_address(cell_of(row, column)) ? 1 : 0;
  }
  return 2 * addresses > filled;
}

struct GroupCandidate {
  std::size_t column;
  GroupHeader header;
  bool holds_addresses;
  std::set<std::string> values{};
  bool repeats = false;
  bool has_fractions = false;

  void add(const std::string& cell) {
    if (is_missing(cell)) return;
    repeats = !values.insert(cell).second || repeats;
    const double number = number_in(cell).value_or(0);
    has_fractions = has_fractions || number != std::floor(number);
  }

  /// A column headed only "patient" or "lesion" may hold yes and no, a type, or a measurement.
  bool names_individuals(bool is_held_out_table) const {
    constexpr std::size_t fewest_values = 5;
    if (holds_addresses || header.has_id) return true;
    return !has_fractions && (values.size() >= fewest_values || is_held_out_table);
  }
};

/// Keeps the candidates that identify individuals, and sorts the best first.
void rank_candidates(std::vector<GroupCandidate>& all, bool is_held_out) {
  std::erase_if(all,
                [&](const GroupCandidate& one) { return !one.names_individuals(is_held_out); });
  std::ranges::stable_sort(
      all, {}, [](const GroupCandidate& one) { return std::pair(!one.repeats, one.header.rank); });
}

bool is_held_out(const Table& table) {
  return split_named(table.path.stem().string()).value_or(Split::train) != Split::train;
}

std::vector<GroupCandidate> group_candidates(const Table& table,
                                             const std::vector<std::size_t>& taken) {
  std::vector<GroupCandidate> all;
  for (std::size_t c = 0; c < table.width; ++c) {
    const bool holds_images = c == table.image_column && (table.kind == Table::Kind::manifest ||
                                                          table.kind == Table::Kind::pixel_cell);
    if (holds_images || std::ranges::count(taken, c) > 0) continue;
    const bool holds_addresses = holds_email_addresses(table, c);
    if (const auto header =
            parse_group_header(holds_addresses ? "email" : cell_of(table.header, c)))
      all.push_back({c, *header, holds_addresses});
  }
  if (all.empty()) return all;
  std::vector<std::size_t> columns;
  columns.reserve(all.size());
  for (const GroupCandidate& one : all) columns.push_back(one.column);
  table.load(columns);
  for (GroupCandidate& one : all)
    for (const Cells cells = table.cells(one.column); const int row : cells.rows)
      one.add(cells.column.cell(row));
  rank_candidates(all, is_held_out(table));
  return all;
}

}  // namespace

bool is_group_header(std::string_view header) { return parse_group_header(header).has_value(); }

GroupColumns find_group_columns(const Table& table, const Search& search) {
  if (!search.wants_labels) return {};
  const Grouping asked = asked_grouping(search.options);
  const std::vector<std::size_t> reserved = Labelling::named_columns(table, search);
  GroupColumns found;
  for (const GroupCandidate& one : group_candidates(table, reserved))
    if (asked.column != no_groups || one.holds_addresses) found.never_inputs.push_back(one.column);
  if (asked.column == no_groups || !search.options.group_pattern.empty()) return found;

  const bool is_given = !search.options.group.empty();
  if (is_given && !is_held_out(table))
    found.group = table.chosen_column(asked.column, "group");
  else if (!asked.column.empty())
    found.group = table.column_called(asked.column);

  if (found.group && std::ranges::count(reserved, *found.group) > 0)
    fail(ErrorKind::option, "the column {} of {} holds the labels or splits; set {} to another",
         table.title(*found.group), table.path.string(), option("group"));
  found.is_named = found.group.has_value();
  if (found.group)
    found.never_inputs.push_back(*found.group);
  else if (!is_given && !found.never_inputs.empty())
    found.group = found.never_inputs[0];
  return found;
}

bool is_group_array(std::string_view name) { return parse_array_name(name).has_value(); }

std::optional<std::string> find_group_column(
    const std::map<std::string, std::vector<std::string>>& columns) {
  if (columns.contains(array_of_groups)) return array_of_groups;
  std::vector<std::string> names;
  std::vector<GroupCandidate> all;
  for (const auto& [name, values] : columns)
    if (const auto header = parse_array_name(name)) {
      all.push_back({names.size(), *header, false});
      names.push_back(name);
      for (const std::string& value : values) all.back().add(value);
    }
  rank_candidates(all, false);
  return all.empty() ? std::nullopt : std::optional(names[all[0].column]);
}

}  // namespace convlet
