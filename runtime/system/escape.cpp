#include "runtime/system/escape.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "runtime/system/platform.h"

namespace convlet {

std::string escape_controls(std::string_view text) {
  std::string shown;
  unsigned char before = 0;
  for (const unsigned char byte : text) {
    // The controls from 0x80 to 0x9F follow 0xC2 in UTF-8, and stand alone in Latin-1.
    const bool high = byte >= 0x80 && byte <= 0x9F && (before == 0xC2 || before < 0x80);
    const bool control = high || byte == 0x7F || (byte < ' ' && byte != '\n' && byte != '\t');
    if (high && before == 0xC2) shown.pop_back();
    if (control)
      shown += fmt::format("\\u{:04x}", byte);
    else
      shown += static_cast<char>(byte);
    before = control ? 0 : byte;
  }
  return shown;
}

std::string shell_word(const std::string& text) {
  const std::string_view plain_signs = on_windows ? R"(_-./:+\)" : "_-./:+";
  const auto is_plain = [&](unsigned char c) {
    return c > 127 || std::isalnum(c) != 0 ||
           plain_signs.find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  // On Windows, a backslash before the closing quote would escape it.
  if (on_windows) return '"' + text + (text.ends_with('\\') ? R"(\")" : R"(")");
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

}  // namespace convlet
