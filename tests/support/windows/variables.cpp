#include <cstdlib>

#include "tests/support/files.h"

namespace convlet::test {

void set_variable(const std::string& name, const std::string& value) {
  _putenv_s(name.c_str(), value.c_str());
}

}  // namespace convlet::test
