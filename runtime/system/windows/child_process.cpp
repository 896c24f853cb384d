#include "runtime/system/child_process.h"

#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "runtime/system/stopwatch.h"
#include "runtime/system/windows/handle.h"

namespace convlet {
namespace {

void read_what_is_there(HANDLE pipe, std::string& output) {
  constexpr std::size_t kept = 1 << 16;
  std::array<char, kept> buffer{};
  DWORD size = 0;
  if (PeekNamedPipe(pipe, nullptr, 0, nullptr, &size, nullptr) != 0 && size > 0 &&
      ReadFile(pipe, buffer.data(), buffer.size(), &size, nullptr) != 0)
    output.append(buffer.data(), size);
  if (output.size() > 2 * kept) output.erase(0, kept);
}

std::string describe_exit(DWORD status) {
  constexpr DWORD of_abort = 3;
  if (status == of_abort) return "crashed (Aborted)";
  if (status >= 0xC0000000) return fmt::format("crashed (exception {:#X})", status);
  return status == 0 ? "" : fmt::format("exited with status {}", status);
}

/// Names the one handle that a child inherits. It would otherwise hold this program's files and
/// pipes open too.
class OnlyInherited {
 public:
  explicit OnlyInherited(HANDLE handle) : handle_(handle) {
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
    storage_.resize(size);
    InitializeProcThreadAttributeList(list(), 1, 0, &size);
    UpdateProcThreadAttribute(list(), 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                              static_cast<void*>(&handle_), sizeof handle_, nullptr, nullptr);
  }
  OnlyInherited(const OnlyInherited&) = delete;
  OnlyInherited& operator=(const OnlyInherited&) = delete;
  ~OnlyInherited() { DeleteProcThreadAttributeList(list()); }

  LPPROC_THREAD_ATTRIBUTE_LIST list() {
    return reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(storage_.data());
  }

 private:
  HANDLE handle_;
  std::vector<std::byte> storage_;
};

}  // namespace

std::string os::command_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    line += line.empty() ? "\"" : " \"";
    // Backslashes count double only before a quote.
    std::size_t backslashes = 0;
    for (const char c : word) {
      line.append(c == '"' ? backslashes + 1 : 0, '\\') += c;
      backslashes = c == '\\' ? backslashes + 1 : 0;
    }
    line.append(backslashes, '\\') += '"';
  }
  return line;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): posix_spawn needs a copy
ChildOutcome run_child(std::vector<std::string> command, std::chrono::duration<double> time_limit) {
  HANDLE from = nullptr;
  HANDLE to = nullptr;
  if (CreatePipe(&from, &to, nullptr, 1 << 16) == 0) return {false, os::last_error().message(), {}};
  const os::Owned reading(from);
  const os::Owned writing(to);
  SetHandleInformation(to, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  OnlyInherited only_the_pipe(to);
  STARTUPINFOEXW start{};
  start.StartupInfo.cb = sizeof start;
  start.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  start.StartupInfo.hStdOutput = start.StartupInfo.hStdError = to;
  start.lpAttributeList = only_the_pipe.list();
  std::wstring line = os::to_utf16(os::command_line(command));
  PROCESS_INFORMATION made{};
  // With no console, since under a notebook or an IDE the window of a new one would flash up.
  if (CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE,
                     DETACHED_PROCESS | EXTENDED_STARTUPINFO_PRESENT, nullptr, nullptr,
                     &start.StartupInfo, &made) == 0)
    return {false, os::last_error().message(), {}};
  const os::Owned process(made.hProcess);
  const os::Owned thread(made.hThread);

  ChildOutcome outcome{true, {}, {}};
  bool ended = false;
  for (const Stopwatch watch; !ended && watch.seconds() < time_limit.count();) {
    ended = WaitForSingleObject(made.hProcess, 20) == WAIT_OBJECT_0;
    read_what_is_there(from, outcome.output);
  }
  if (DWORD status = 0; ended && GetExitCodeProcess(made.hProcess, &status) != 0) {
    outcome.failure = describe_exit(status);
  } else {
    TerminateProcess(made.hProcess, 1);
    WaitForSingleObject(made.hProcess, 1000);
    outcome.hung = true;
    outcome.failure = fmt::format("hung, and was stopped after {:g} s", time_limit.count());
  }
  return outcome;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): execvp needs a copy
void hand_over_to(std::vector<std::string> command) {
  STARTUPINFOW start{};
  start.cb = sizeof start;
  std::wstring line = os::to_utf16(os::command_line(command));
  PROCESS_INFORMATION made{};
  if (CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &start,
                     &made) == 0)
    return;
  SetConsoleCtrlHandler(nullptr, TRUE);  // the child gets Ctrl-C too, and decides what it means
  WaitForSingleObject(made.hProcess, INFINITE);
  DWORD status = 1;
  GetExitCodeProcess(made.hProcess, &status);
  std::_Exit(static_cast<int>(status));
}

std::string this_program() {
  std::wstring name(1 << 15, L'\0');
  name.resize(GetModuleFileNameW(nullptr, name.data(), name.size()));
  return os::to_utf8(name);
}

}  // namespace convlet
