#pragma once

#include <string>
#include <string_view>

namespace convlet {

/// Spells out, as \u001b, the characters that a terminal would obey: a file's name or a label could
/// hold any. Line feeds and tabs stay.
std::string escape_controls(std::string_view text);

/// Quotes `text` for this system's shell, if it needs that.
std::string shell_word(const std::string& text);

}  // namespace convlet
