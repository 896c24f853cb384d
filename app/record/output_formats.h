// Writing records as JSON, text tables and CSV.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "app/record/record.h"

namespace convlet {

/// Indented as a value at nesting level `depth`. If there is a `flush`, it is given the start of a
/// very long text in parts, and only the rest is returned.
std::string json_text(const FieldValue& value, int depth = 0,
                      const std::function<void(std::string_view)>& flush = {});

using TextRows = std::vector<std::vector<std::string>>;
/// The first `text_columns` are aligned left, and the others right. Rows may differ in length.
std::string format_table(const TextRows& rows, std::size_t text_columns);
/// A row for each record, and a column for each field that has a title.
std::string table_of(const std::vector<Record>& rows, std::size_t text_columns = 1);

/// Quoted as RFC 4180 says. An apostrophe stops a spreadsheet from running a name as a formula.
std::string csv_text(std::string text);

/// "34,826"
std::string with_commas(std::size_t number);

}  // namespace convlet
