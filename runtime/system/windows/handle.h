#pragma once

#include <windows.h>

#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace convlet::os {

struct Closer {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Owned = std::unique_ptr<void, Closer>;

// Convlet's text is UTF-8. Only a program with program.manifest can pass that to the functions that
// end in A, and Python has no such manifest, so the library calls those that end in W.
std::wstring to_utf16(std::string_view text);
std::string to_utf8(std::wstring_view text);

/// GetLastError(), with its message in UTF-8.
std::error_code last_error();

/// Quoted so that the program's runtime splits it into the same words again.
std::string command_line(const std::vector<std::string>& words);

}  // namespace convlet::os
