#include "tests/support/program.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/files.h"

namespace convlet::test {

Outcome convlet_run(const std::string& arguments, const std::string& prefix) {
  const std::string command =
      prefix + " " CONVLET_EMULATOR " '" CONVLET_PROGRAM "' >stdout.txt 2>stderr.txt " + arguments;
  const pid_t child = fork();
  if (child == 0) _exit(execl("/bin/sh", "sh", "-c", command.c_str(), nullptr));
  int status = 0;
  rusage usage{};
  wait4(child, &status, 0, &usage);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read("stdout.txt"), read("stderr.txt"),
          usage.ru_maxrss * 1024};
}

}  // namespace convlet::test
