#include "app/system/output_lock.h"

#include "runtime/system/fail.h"

namespace convlet {

namespace fs = std::filesystem;

OutputLock::OutputLock(const fs::path& path) : handle_(os::reserve(real_path(path), refused_)) {}

OutputLock::~OutputLock() {
  if (handle_ != os::no_file) os::close(handle_);
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

void check_not_an_input(const fs::path& output, std::span<const std::string> inputs) {
  std::error_code ignored;
  if (!fs::is_regular_file(output, ignored)) return;
  for (const std::string& input : inputs)
    if (fs::equivalent(output, input, ignored))
      fail(ErrorKind::option, "{} is an input and would be overwritten; choose another path",
           output.string());
}

}  // namespace convlet
