// Throwing errors. A message reads "cause; fix", and names options through option(), so that each
// front end can spell them in its own way:
//
//   fail(ErrorKind::memory, "a batch needs {}; use {}", bytes, option("batch_size", 16));
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "convlet/error.h"

namespace convlet {

/// A field of one of the public option structs, and perhaps a value for it.
struct OptionMention {
  std::string_view name;
  std::string value;

  /// Spelled as set_option_spelling asks.
  std::string text() const;
};

inline OptionMention option(std::string_view name) { return {name, {}}; }
OptionMention option(std::string_view name, const auto& value) {
  return {name, fmt::format("{}", value)};
}

Error make_error(ErrorKind kind, std::string_view option, fmt::string_view message,
                 fmt::format_args args);

/// The first option among the arguments becomes the error's.
template <class... Args>
Error error_from(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  std::string_view first;
  [[maybe_unused]] const auto note = [&]<class Arg>(const Arg& arg) {
    if constexpr (std::is_same_v<Arg, OptionMention>)
      if (first.empty()) first = arg.name;
  };
  (note(args), ...);
  return make_error(kind, first, message, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw error_from(kind, message, std::forward<Args>(args)...);
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw error_from(ErrorKind::input, message, std::forward<Args>(args)...);
}

/// Throws ErrorKind::option for the option `name`, where the message describes the option in words.
template <class... Args>
[[noreturn]] void fail_option(std::string_view name, fmt::format_string<Args...> message,
                              Args&&... args) {
  throw make_error(ErrorKind::option, name, message, fmt::make_format_args(args...));
}

/// Throws ErrorKind::interrupted if there is a `should_stop`, and it says yes.
void stop_if_asked(const auto& should_stop) {
  if (should_stop && should_stop()) fail(ErrorKind::interrupted, "interrupted");
}

}  // namespace convlet

template <>
struct fmt::formatter<convlet::OptionMention> : fmt::formatter<fmt::string_view> {
  auto format(const convlet::OptionMention& mention, auto& context) const {
    return fmt::formatter<fmt::string_view>::format(mention.text(), context);
  }
};
