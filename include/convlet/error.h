#pragma once

#include <stdexcept>

namespace convlet {

/// What Convlet throws. The message names the file or setting, the cause and the fix.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace convlet
