// Tests of errors assert their kind and option, which programs rely on, and not their wording.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <optional>
#include <ostream>

#include "convlet/error.h"

namespace convlet {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name
inline void PrintTo(const Error& error, std::ostream* out) {
  *out << "kind " << static_cast<int>(error.kind()) << ", option '" << error.option()
       << "': " << error.what();
}

namespace test {

/// The Error that `action` throws, if it throws one.
inline std::optional<Error> failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

/// `names` are what the message must mention, such as a file or a value.
template <class... Names>
auto fails_with(ErrorKind kind, const Names&... names) {
  using testing::Property;
  return testing::Optional(
      testing::AllOf(Property("kind", &Error::kind, kind),
                     Property("what", &Error::what, testing::HasSubstr(names))...));
}

template <class... Names>
auto fails_for_option(const std::string& option, const Names&... names) {
  return testing::AllOf(fails_with(ErrorKind::option, names...),
                        testing::Optional(testing::Property("option", &Error::option, option)));
}

}  // namespace test
}  // namespace convlet
