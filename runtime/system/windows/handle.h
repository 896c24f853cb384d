#pragma once

#include <windows.h>

#include <memory>
#include <string>
#include <system_error>
#include <vector>

namespace convlet::os {

struct Closer {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Owned = std::unique_ptr<void, Closer>;

inline std::error_code last_error() {
  return {static_cast<int>(GetLastError()), std::system_category()};
}

/// Quoted so that the program's runtime splits it into the same words again.
std::string command_line(const std::vector<std::string>& words);

}  // namespace convlet::os
