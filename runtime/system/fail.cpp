#include "runtime/system/fail.h"

#include <atomic>

namespace convlet {
namespace {
std::atomic<OptionSpelling> option_spelling;
}  // namespace

void set_option_spelling(OptionSpelling spelling) { option_spelling = spelling; }

std::string OptionMention::text() const {
  if (const OptionSpelling spell = option_spelling) return spell(name, value);
  return value.empty() ? std::string(name) : fmt::format("{}={}", name, value);
}

Error make_error(ErrorKind kind, std::string_view option, fmt::string_view message,
                 fmt::format_args args) {
  // The cause ends at the format string's semicolon. The formatted message may have others, in a
  // file's name.
  const std::string_view pattern(message.data(), message.size());
  const std::string cause = fmt::vformat(pattern.substr(0, pattern.find("; ")), args);
  return {kind, fmt::vformat(message, args), std::string(option), cause.size()};
}

}  // namespace convlet
