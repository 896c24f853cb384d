#include "tests/support/program.h"

#include <sys/wait.h>

#include <cstdlib>

#include "tests/support/files.h"

namespace convlet::test {

Outcome convlet_run(const std::string& arguments, const std::string& prefix) {
  const std::string command =
      prefix + " '" CONVLET_PROGRAM "' >stdout.txt 2>stderr.txt " + arguments;
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read("stdout.txt"), read("stderr.txt")};
}

}  // namespace convlet::test
