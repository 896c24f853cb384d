#include "app/formats/json_lines.h"

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "app/formats/data_file.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using JsonValue = nlohmann::ordered_json;

std::string text_of(const JsonValue& value) {
  if (value.is_string()) return std::string(trimmed(value.get_ref<const std::string&>()));
  const auto is_nested = [](const JsonValue& item) { return item.is_structured(); };
  if (value.is_null() || value.is_object() ||
      (value.is_array() && std::any_of(value.begin(), value.end(), is_nested)))
    return {};
  return value.dump();
}

}  // namespace

Frame read_json_lines(const std::filesystem::path& path) {
  constexpr std::size_t most_bytes = 1 << 30, most_columns = 10'000, most_cells = 1 << 28;
  constexpr int deepest = 32;
  Frame frame{path.string()};
  std::map<std::string, std::size_t> place_of;
  std::istringstream lines(read_data_file(path, most_bytes));
  std::size_t rows = 0, number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (trimmed(line).empty()) continue;
    const auto is_shallow = [](int depth, auto /*event*/, auto& /*value*/) {
      return depth < deepest;
    };
    const JsonValue object = JsonValue::parse(line, is_shallow, false);
    if (!object.is_object())
      fail("{}, line {}: this is not a JSON object in UTF-8; write one on each line", frame.name,
           number);
    for (const auto& [key, value] : object.items()) {
      const auto [entry, is_new] = place_of.emplace(key, frame.columns.size());
      if (is_new) frame.columns.emplace_back().name = key;
      Column& column = frame.columns[entry->second];
      while (column.size() < rows) column.add_text("");
      column.add_text(text_of(value));
    }
    if (place_of.size() > most_columns || ++rows * place_of.size() > most_cells)
      fail("{} is past the limit of {} keys or {} cells; save it as CSV", frame.name, most_columns,
           most_cells);
  }
  for (Column& column : frame.columns)
    while (column.size() < rows) column.add_text("");
  return frame;
}

}  // namespace convlet
