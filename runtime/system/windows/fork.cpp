// Windows has no fork().
#include "runtime/system/fork.h"

namespace convlet {

int fork_count() { return 0; }

std::mutex& fork_safe_mutex() {
  static std::mutex mutex;
  return mutex;
}

}  // namespace convlet
