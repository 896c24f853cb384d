#include "tests/support/program.h"

#include <windows.h>
// This needs that.
#include <psapi.h>

#include "runtime/system/windows/handle.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

std::vector<std::string> split_words(const std::string& line) {
  std::vector<std::string> words{""};
  char quote = 0;
  for (const char c : line)
    if (quote != 0 ? c == quote : c == '\'' || c == '"')
      quote = quote != 0 ? '\0' : c;
    else if (c == ' ' && quote == 0)
      words.emplace_back();
    else
      words.back() += c;
  std::erase(words, "");
  return words;
}

os::Owned inheritable_file(const char* name) {
  SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
  return os::Owned(CreateFileA(name, GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, &inherited,
                               CREATE_ALWAYS, 0, nullptr));
}

}  // namespace

Outcome convlet_run(const std::string& arguments, const std::string& prefix) {
  std::map<std::string, std::string> before;
  for (const std::string& setting : split_words(prefix)) {
    const std::string name = setting.substr(0, setting.find('='));
    const char* old = std::getenv(name.c_str());
    before.try_emplace(name, old != nullptr ? old : "");
    set_variable(name, setting.substr(name.size() + 1));
  }
  const os::Owned out = inheritable_file("stdout.txt");
  const os::Owned err = inheritable_file("stderr.txt");
  STARTUPINFOA start{};
  start.cb = sizeof start;
  start.dwFlags = STARTF_USESTDHANDLES;
  start.hStdOutput = out.get();
  start.hStdError = err.get();
  std::string line = os::command_line(split_words("'" CONVLET_PROGRAM "' " + arguments));
  PROCESS_INFORMATION made{};
  EXPECT_TRUE(CreateProcessA(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr,
                             &start, &made));
  const os::Owned process(made.hProcess);
  const os::Owned thread(made.hThread);
  for (const auto& [name, value] : before) set_variable(name, value);

  // Wine forgets the peak when the process ends.
  SIZE_T peak = 0;
  do {
    PROCESS_MEMORY_COUNTERS memory{};
    GetProcessMemoryInfo(made.hProcess, &memory, sizeof memory);
    peak = std::max(peak, memory.PeakWorkingSetSize);
  } while (WaitForSingleObject(made.hProcess, 5) == WAIT_TIMEOUT);
  DWORD status = -1;
  GetExitCodeProcess(made.hProcess, &status);
  return {static_cast<int>(status), read("stdout.txt"), read("stderr.txt"),
          static_cast<long>(peak)};
}

}  // namespace convlet::test
