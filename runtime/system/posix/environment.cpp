#include "runtime/system/environment.h"

#include <cstdlib>

namespace convlet {

std::string raw_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace convlet
