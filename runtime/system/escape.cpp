#include "runtime/system/escape.h"

#include <fmt/core.h>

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

}  // namespace convlet
