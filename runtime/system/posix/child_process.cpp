#include "runtime/system/child_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

namespace convlet {
namespace {

using Clock = std::chrono::steady_clock;

std::vector<char*> arguments_of(std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  return arguments;
}

/// Returns 0, or the number of the error.
int spawn(std::vector<std::string>& command, int output, pid_t& child) {
  const std::vector<char*> arguments = arguments_of(command);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

std::string read_until_closed(int pipe, const auto& in_time) {
  constexpr std::size_t kept = 1 << 16;
  std::string output;
  std::array<char, 4096> buffer{};
  for (pollfd waiting{pipe, POLLIN, 0}; in_time();) {
    if (poll(&waiting, 1, 20) <= 0) continue;
    const ssize_t size = read(pipe, buffer.data(), buffer.size());
    if (size == 0 || (size < 0 && errno != EINTR)) break;
    if (size > 0) output.append(buffer.data(), size);
    if (output.size() > 2 * kept) output.erase(0, kept);
  }
  return output;
}

/// Whether the child ended in time. One that is stuck in a driver may not even die when killed.
bool wait_for(pid_t child, int& status, const auto& in_time) {
  do {
    if (const pid_t ended = waitpid(child, &status, WNOHANG);
        ended == child || (ended < 0 && errno == ECHILD))
      return true;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  } while (in_time());
  return false;
}

auto within(std::chrono::duration<double> limit) {
  return [limit, start = Clock::now()] { return Clock::now() - start < limit; };
}

}  // namespace

ChildOutcome run_child(std::vector<std::string> command, std::chrono::duration<double> time_limit) {
  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) return {false, std::strerror(errno), {}};
  pid_t child = 0;
  const int error = spawn(command, pipe[1], child);
  close(pipe[1]);
  const auto in_time = within(time_limit);
  ChildOutcome outcome{error == 0, {}, read_until_closed(pipe[0], in_time)};
  close(pipe[0]);

  int status = 0;
  if (error != 0) {
    outcome.failure = std::strerror(error);
  } else if (!wait_for(child, status, in_time)) {
    kill(child, SIGKILL);
    wait_for(child, status, within(std::chrono::seconds(1)));
    outcome.hung = true;
    outcome.failure = fmt::format("hung, and was stopped after {:g} s", time_limit.count());
  } else if (WIFSIGNALED(status)) {
    outcome.failure = fmt::format("crashed ({})", strsignal(WTERMSIG(status)));
  } else if (WEXITSTATUS(status) != 0) {
    outcome.failure = fmt::format("exited with status {}", WEXITSTATUS(status));
  }
  return outcome;
}

void hand_over_to(std::vector<std::string> command) {
  execvp(command[0].c_str(), arguments_of(command).data());
}

std::string this_program() {
  std::error_code ignored;
  return std::filesystem::canonical("/proc/self/exe", ignored);
}

}  // namespace convlet
