// posix/ and windows/ each implement the same headers. Code elsewhere needs only these facts.
#pragma once

namespace convlet {

#ifdef _WIN32
constexpr bool on_windows = true;
#else
constexpr bool on_windows = false;
#endif

/// Between the folders in a variable such as PATH.
constexpr char list_separator = on_windows ? ';' : ':';

}  // namespace convlet
