#include <cstdlib>

#include "tests/support/files.h"

namespace convlet::test {

void set_variable(const std::string& name, const std::string& value) {
  setenv(name.c_str(), value.c_str(), 1);
}

}  // namespace convlet::test
