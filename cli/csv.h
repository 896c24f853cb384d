#pragma once

#include <cmath>
#include <string>

#include "runtime/system/text.h"

namespace convlet::cli {

/// Quoted as RFC 4180 says. An apostrophe stops a spreadsheet from running a name as a formula.
inline std::string csv_text(std::string text) {
  const auto number = parse_number<double>(text);
  if (text.find_first_of("=+-@\t\r") == 0 && !(number && std::isfinite(*number)))
    text.insert(0, "'");
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + "\"";
}

}  // namespace convlet::cli
