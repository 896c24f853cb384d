#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace convlet::test {

struct Outcome {
  int status;
  std::string out;
  std::string err;
  long peak_bytes;

  nlohmann::json json() const { return nlohmann::json::parse(out); }
};

/// Runs the built program in the current folder. Both strings are read by the shell, and `prefix`
/// comes before the program's path. On Windows only quotes and NAME=value are understood.
Outcome convlet_run(const std::string& arguments, const std::string& prefix = "");

}  // namespace convlet::test
