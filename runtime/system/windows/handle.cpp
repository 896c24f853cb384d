#include "runtime/system/windows/handle.h"

namespace convlet::os {
namespace {

class Utf8SystemCategory : public std::error_category {
 public:
  const char* name() const noexcept override { return "system"; }
  std::error_condition default_error_condition(int code) const noexcept override {
    return std::system_category().default_error_condition(code);
  }
  std::string message(int code) const override {
    std::wstring text(1024, L'\0');
    text.resize(FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr,
                               code, 0, text.data(), text.size(), nullptr));
    text.erase(text.find_last_not_of(L".\r\n ") + 1);
    return text.empty() ? "error " + std::to_string(code) : to_utf8(text);
  }
};

}  // namespace

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): both calls are given the size
std::wstring to_utf16(std::string_view text) {
  const int size = static_cast<int>(text.size());
  std::wstring wide(size, L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  const int size = static_cast<int>(text.size());
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(
      WideCharToMultiByte(CP_UTF8, 0, text.data(), size, bytes.data(), 3 * size, nullptr, nullptr));
  return bytes;
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

std::error_code last_error() {
  const int code = static_cast<int>(GetLastError());
  static const Utf8SystemCategory category;
  return {code, category};
}

}  // namespace convlet::os
