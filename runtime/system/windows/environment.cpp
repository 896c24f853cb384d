#include "runtime/system/environment.h"

#include "runtime/system/windows/handle.h"

namespace convlet {

// Inside Python, getenv() would give a stale copy, in the system's legacy code page.
std::string raw_environment(const char* name) {
  std::wstring value(1 << 15, L'\0');
  value.resize(GetEnvironmentVariableW(os::to_utf16(name).c_str(), value.data(), value.size()));
  return os::to_utf8(value);
}

}  // namespace convlet
