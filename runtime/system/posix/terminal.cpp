#include "runtime/system/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

#include "runtime/system/environment.h"

namespace convlet {

void prepare_process() {
  std::signal(SIGXFSZ, SIG_IGN);  // a file past the size limit is then an error like any other
}

int terminal_width() {
  if (isatty(STDERR_FILENO) != 1 || environment("TERM") == "dumb") return 0;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace convlet
