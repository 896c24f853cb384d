#include <algorithm>
#include <filesystem>

#include "runtime/system/fail.h"
#include "runtime/system/terminal.h"
#include "runtime/system/windows/handle.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

/// No file's name has one of these, so a wildcard is never ambiguous.
bool has_wildcard(const fs::path& path) {
  return path.native().find_first_of(L"*?") != std::wstring::npos;
}

/// Ignoring case. FindFirstFileW would also match a file's hidden 8.3 name, such as HOLIDA~1.PNG.
bool matches(std::wstring_view name, std::wstring_view pattern) {
  std::vector<bool> reached(name.size() + 1);  // which beginnings of the name match so far
  reached[0] = true;
  for (const wchar_t sign : pattern) {
    std::vector<bool> next{sign == L'*' && reached[0]};
    for (std::size_t i = 0; i < name.size(); ++i)
      next.push_back(sign == L'*' ? next[i] || reached[i + 1]
                                  : reached[i] &&
                                        (sign == L'?' || CompareStringOrdinal(&sign, 1, &name[i], 1,
                                                                              TRUE) == CSTR_EQUAL));
    reached = std::move(next);
  }
  return reached.back();
}

/// The paths that match, in order. Any part of the pattern may have wildcards.
std::vector<fs::path> paths_matching(const fs::path& pattern) {
  const fs::path parent = pattern.parent_path();
  if (parent == pattern) return {};
  if (!pattern.has_filename()) return paths_matching(parent);
  std::vector<fs::path> found;
  for (const fs::path& folder :
       has_wildcard(parent) ? paths_matching(parent) : std::vector{parent}) {
    WIN32_FIND_DATAW entry{};
    HANDLE search = FindFirstFileW((folder / pattern.filename()).c_str(), &entry);
    if (search == INVALID_HANDLE_VALUE) continue;
    do {
      if (entry.cFileName[0] != L'.' && (entry.dwFileAttributes & FILE_ATTRIBUTE_HIDDEN) == 0 &&
          matches(entry.cFileName, pattern.filename().native()))
        found.push_back(folder / entry.cFileName);
    } while (FindNextFileW(search, &entry) != 0);
    FindClose(search);
  }
  std::ranges::sort(found);
  return found;
}

/// Windows reads the end of "C:\My photos\" as an escaped quote, and not as the closing one.
void refuse_unclosed_quote(const std::string& argument) {
  const std::string folder = argument.substr(0, argument.find('"'));
  if (std::error_code ignored;
      folder != argument && fs::is_directory(os::to_utf16(folder), ignored))
    fail(R"(Windows does not end an argument at \"; write "{}" with no backslash at its end)",
         folder);
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): POSIX returns them as they are
std::vector<std::string> with_wildcards_expanded(std::vector<std::string> arguments) {
  std::vector<std::string> expanded;
  for (const std::string& argument : arguments) {
    refuse_unclosed_quote(argument);
    const fs::path pattern = os::to_utf16(argument);
    const std::size_t before = expanded.size();
    if (has_wildcard(pattern))
      for (const fs::path& path : paths_matching(pattern)) expanded.push_back(path.string());
    if (expanded.size() == before) expanded.push_back(argument);
  }
  return expanded;
}

}  // namespace convlet
