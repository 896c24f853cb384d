// How a check ends: with PASS, or with FAIL and a hint, even if the exercise crashes or hangs.
#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <sstream>
#include <string>

namespace checks {

/// Both are printed after any failure: what was being tried, and a likely cause.
inline std::string situation, suspicion;
/// Set when only one mistake can still make the check fail. It then replaces any other hint.
inline const char* only_cause = nullptr;

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

[[noreturn]] inline void end_with_failure(const char* hint) {
  std::printf("FAIL: %s\n", only_cause != nullptr ? only_cause : hint);
  if (!suspicion.empty()) std::printf("  %s\n", suspicion.c_str());
  if (!situation.empty()) std::printf("  The test: %s\n", situation.c_str());
  std::fflush(stdout);
  std::_Exit(1);
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  end_with_failure(text(parts...).c_str());
}

inline void on_signal(int signal) {
  if (signal == SIGALRM) end_with_failure("your function does not end. Check its loops.");
  if (signal == SIGFPE) end_with_failure("you divided an integer by zero.");
  end_with_failure(
      "your function crashed. Most likely an index is out of bounds, or a std::vector is "
      "smaller than you think.");
}

/// Returns the exit status.
template <class Function>
int run(void (*check)(Function*), Function* function) {
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGTRAP, SIGFPE, SIGALRM})
    std::signal(signal, on_signal);
  alarm(3);
  try {
    check(function);
  } catch (const std::exception& error) {
    fail("your function threw an exception, perhaps for an index out of bounds: ", error.what());
  }
  std::puts("PASS");
  return 0;
}

}  // namespace checks
