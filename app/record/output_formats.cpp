#include "app/record/output_formats.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/system/text.h"

namespace convlet {
namespace {

struct JsonWriter {
  void operator()(std::monostate /*none*/) { text += "null"; }

  /// A number, a bool or a string. A path need not be UTF-8, but JSON must be.
  void operator()(const auto& scalar) {
    text += nlohmann::json(scalar).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  void operator()(const std::shared_ptr<const Record>& record) {
    open('{');
    for (const Field& field : record->fields) {
      if (!field.in_json || std::holds_alternative<std::monostate>(field.value.held)) continue;
      start_item();
      (*this)(field.key);
      text += ": ";
      std::visit(*this, field.value.held);
    }
    close('}');
  }

  void operator()(const std::shared_ptr<const ValueList>& list) {
    open('[');
    for (const FieldValue& item : list->items) {
      start_item();
      std::visit(*this, item.held);
    }
    close(']');
  }

  void operator()(const FieldValue::Deferred& make) { std::visit(*this, FieldValue(make()).held); }

  void operator()(const CountMatrix& matrix) {
    open('[');
    for (std::size_t row = 0; row < matrix.rows; ++row) {
      start_item();
      if (flush && text.size() > 1 << 16) flush(std::exchange(text, {}));
      text += fmt::format("[{}]", fmt::join(matrix.row(row), ","));
    }
    close(']');
  }

  void open(char bracket) {
    text += bracket;
    ++depth;
    is_empty = true;
  }
  void start_item() {
    if (!std::exchange(is_empty, false)) text += ',';
    new_line();
  }
  void close(char bracket) {
    --depth;
    if (!std::exchange(is_empty, false)) new_line();
    text += bracket;
  }
  void new_line() { text.append("\n").append(2 * depth, ' '); }

  std::size_t depth;
  const std::function<void(std::string_view)>& flush;
  std::string text{};
  bool is_empty = false;  // whether the innermost object or list has no item yet
};

std::size_t character_count(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string json_text(const FieldValue& value, int depth,
                      const std::function<void(std::string_view)>& flush) {
  JsonWriter writer{static_cast<std::size_t>(depth), flush};
  std::visit(writer, value.held);
  return std::move(writer.text);
}

std::string format_table(const TextRows& rows, std::size_t text_columns) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], character_count(row[i]));
  }
  std::string table;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - character_count(row[i]), ' ');
      table += (i < text_columns ? row[i] + gap : gap + row[i]) + "  ";
    }
    table.erase(table.find_last_not_of(' ') + 1) += '\n';
  }
  return table;
}

std::string table_of(const std::vector<Record>& rows, std::size_t text_columns) {
  TextRows cells(1);
  for (const Record& row : rows) {
    cells.emplace_back();
    for (const Field& field : row.fields) {
      if (field.title.empty()) continue;
      cells.back().push_back(field.text);
      if (cells[0].size() < cells.back().size()) cells[0].push_back(field.title);
    }
  }
  return format_table(cells, text_columns);
}

std::string csv_text(std::string text) {
  const auto number = parse_number<double>(text);
  if (text.find_first_of("=+-@\t\r") == 0 && !(number && std::isfinite(*number)))
    text.insert(0, "'");
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  replace_all(text, "\"", "\"\"");
  return '"' + text + '"';
}

std::string with_commas(std::size_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

}  // namespace convlet
