#include "runtime/system/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "runtime/system/environment.h"

namespace convlet {

void prepare_process() {
  std::signal(SIGXFSZ, SIG_IGN);  // a file past the size limit is then an error like any other
  std::signal(SIGPIPE, SIG_IGN);
  // A closed standard descriptor would be reused by the next file to be opened, and messages would
  // be written into that file. So /dev/null is opened in its place, read-only, so that writes still
  // fail.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
}

std::vector<std::string> with_wildcards_expanded(std::vector<std::string> arguments) {
  return arguments;
}

bool write_text(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

bool output_is_terminal() { return isatty(STDOUT_FILENO) == 1; }

void end_on_broken_pipe() {
  std::signal(SIGPIPE, SIG_DFL);
  std::raise(SIGPIPE);
  std::_Exit(128 + SIGPIPE);  // the signal was blocked
}

int terminal_width() {
  if (isatty(STDERR_FILENO) != 1 || environment("TERM") == "dumb") return 0;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace convlet
