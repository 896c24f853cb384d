#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace convlet {

struct ChildOutcome {
  bool started = false;
  /// Empty if it exited with 0. Otherwise what happened: "crashed (Bus error)", "hung ..."
  std::string failure;
  std::string output;  // standard output and standard error, together
  bool hung = false;
};

/// Runs a program, with no shell, and kills it when the time is up. A bare name is sought on the
/// PATH.
ChildOutcome run_child(std::vector<std::string> command, std::chrono::duration<double> time_limit);

/// Runs a program on this one's terminal, and exits as it does. It returns only if the program does
/// not start.
void hand_over_to(std::vector<std::string> command);

/// The path of the running program.
std::string this_program();

}  // namespace convlet
