#include "runtime/system/terminal.h"

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace convlet {

void prepare_process() {
  // Without this, a crash of the probe or a missing DLL would open a dialog and wait for a click.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  _set_error_mode(_OUT_TO_STDERR);
  for (std::FILE* stream : {stdout, stderr})
    if (_isatty(_fileno(stream)) == 0) _setmode(_fileno(stream), _O_BINARY);
  // A redirected stderr is buffered by default, so a log would stay empty until the run ends.
  if (_isatty(_fileno(stderr)) == 0) std::setvbuf(stderr, nullptr, _IONBF, 0);
  // The console outlives the program.
  static const UINT before = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8) != 0) std::atexit([] { SetConsoleOutputCP(before); });
}

bool output_is_terminal() { return _isatty(_fileno(stdout)) != 0; }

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
