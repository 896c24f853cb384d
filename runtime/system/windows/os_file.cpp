#include "runtime/system/os_file.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/system/windows/handle.h"

namespace convlet::os {
namespace {

namespace fs = std::filesystem;

Handle open_with(DWORD access, DWORD creation, DWORD flags, const fs::path& path,
                 std::error_code& error) {
  HANDLE file =
      CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                  nullptr, creation, flags, nullptr);
  error = file == INVALID_HANDLE_VALUE ? last_error() : std::error_code();
  return std::bit_cast<Handle>(file);
}

std::size_t transfer(const auto& call, Handle file, std::size_t offset, auto bytes,
                     std::error_code& error) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = 0;
  const bool done = call(std::bit_cast<HANDLE>(file), bytes.data(),
                         std::min<std::size_t>(bytes.size(), 1 << 24), &count, &place);
  error = done || GetLastError() == ERROR_HANDLE_EOF ? std::error_code() : last_error();
  return count;
}

}  // namespace

Handle open_to_read(const fs::path& path, std::error_code& error) {
  return open_with(GENERIC_READ, OPEN_EXISTING, 0, path, error);
}

Handle open_to_write(const fs::path& path, std::error_code& error) {
  return open_with(GENERIC_WRITE, is_stream(path) ? OPEN_EXISTING : CREATE_ALWAYS, 0, path, error);
}

Handle open_to_extend(const fs::path& path, std::error_code& error) {
  return open_with(GENERIC_WRITE, OPEN_ALWAYS, 0, path, error);
}

Handle open_scratch(const fs::path& path, std::error_code& error) {
  return open_with(GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE, path,
                   error);
}

void close(Handle file) { CloseHandle(std::bit_cast<HANDLE>(file)); }

std::size_t size(Handle file, std::error_code& error) {
  LARGE_INTEGER bytes{};
  error =
      GetFileSizeEx(std::bit_cast<HANDLE>(file), &bytes) != 0 ? std::error_code() : last_error();
  return bytes.QuadPart;
}

std::size_t read(Handle file, std::size_t offset, std::span<std::byte> to, std::error_code& error) {
  return transfer(ReadFile, file, offset, to, error);
}

std::size_t write(Handle file, std::size_t offset, std::string_view bytes, std::error_code& error) {
  auto* const handle = std::bit_cast<HANDLE>(file);
  if (GetFileType(handle) != FILE_TYPE_CHAR || !is_terminal(file))
    return transfer(WriteFile, file, offset, bytes, error);
  // A console would read bytes in its own code page, which is seldom UTF-8.
  const std::wstring text = to_utf16(bytes);
  error = {};
  for (DWORD done = 0, count = 0; done < text.size() && !error; done += count)
    if (WriteConsoleW(handle, &text[done], text.size() - done, &count, nullptr) == 0)
      error = last_error();
  return bytes.size();
}

std::error_code sync_and_rename(Handle file, const fs::path& path, const fs::path& target) {
  if (FlushFileBuffers(std::bit_cast<HANDLE>(file)) == 0) return last_error();
  // A virus scanner or a sync client holds a file for a moment after each change.
  for (DWORD wait = 10;; wait *= 2) {
    if (MoveFileExW(path.c_str(), target.c_str(),
                    MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0)
      return {};
    if (wait > 2000 ||
        (GetLastError() != ERROR_ACCESS_DENIED && GetLastError() != ERROR_SHARING_VIOLATION))
      return last_error();
    Sleep(wait);
  }
}

bool is_locked(const fs::path& path) {
  std::error_code error;
  if (const Handle file = open_with(DELETE, OPEN_EXISTING, 0, path, error); !error) close(file);
  return error.value() == ERROR_SHARING_VIOLATION;
}

// The system deletes the lock file however the process ends.
Handle reserve(const fs::path& path, bool& taken) {
  const fs::path lock = path.parent_path() / (L"." + path.filename().native() + L".lock");
  HANDLE file = CreateFileW(lock.c_str(), GENERIC_WRITE, 0, nullptr, OPEN_ALWAYS,
                            FILE_ATTRIBUTE_HIDDEN | FILE_FLAG_DELETE_ON_CLOSE, nullptr);
  taken = file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_SHARING_VIOLATION;
  return std::bit_cast<Handle>(file);
}

bool is_read_only(const fs::path& path) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY) != 0;
}

bool is_terminal(Handle file) {
  DWORD mode = 0;
  return GetConsoleMode(std::bit_cast<HANDLE>(file), &mode) != 0;
}

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).native().starts_with(LR"(\\.\)");
}

std::string host_name() {
  std::array<wchar_t, 256> name{};
  DWORD room = name.size();
  GetComputerNameW(name.data(), &room);
  return to_utf8(name.data());
}

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

bool has_ended(int process) {
  const Owned found(OpenProcess(SYNCHRONIZE, FALSE, process));
  return found ? WaitForSingleObject(found.get(), 0) == WAIT_OBJECT_0
               : GetLastError() == ERROR_INVALID_PARAMETER;
}

}  // namespace convlet::os
