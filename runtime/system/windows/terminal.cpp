#include "runtime/system/terminal.h"

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "runtime/system/os_file.h"

namespace convlet {

void prepare_process() {
  // Without this, a crash of the probe or a missing DLL would open a dialog and wait for a click.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  _set_error_mode(_OUT_TO_STDERR);
  for (std::FILE* stream : {stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
}

bool write_text(std::FILE* stream, std::string_view text) {
  if (const os::Handle file = _get_osfhandle(_fileno(stream)); os::is_terminal(file)) {
    std::error_code error;
    os::write(file, 0, text, error);
    errno = EIO;
    return !error;
  }
  if (std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0)
    return true;
  if (GetLastError() == ERROR_NO_DATA) errno = EPIPE;  // which the C library calls EINVAL
  return false;
}

bool output_is_terminal() { return os::is_terminal(_get_osfhandle(_fileno(stdout))); }

void end_on_broken_pipe() { std::_Exit(1); }

int terminal_width() {
  HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  const bool redraws = GetConsoleMode(console, &mode) != 0 &&
                       SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0 &&
                       GetConsoleScreenBufferInfo(console, &screen) != 0;
  return redraws ? screen.srWindow.Right - screen.srWindow.Left + 1 : 0;
}

}  // namespace convlet
