#include "cli/interrupt.h"

#include <atomic>
#include <chrono>
#include <csignal>

namespace convlet::cli {
namespace {

std::atomic<int> caught_signal;
int status_on_exit = 0;

void on_interrupt(int signal) {
  // `timeout` and terminals may send one request twice, to the process and to its group.
  static std::atomic<std::chrono::steady_clock::time_point> first;
  const auto now = std::chrono::steady_clock::now();
  if (caught_signal.exchange(signal) == 0) return first.store(now);
  if (signal != SIGINT || now - first.load() < std::chrono::milliseconds(200)) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, on_interrupt);
}

bool stop_requested() { return caught_signal != 0; }
void note_stopped() { status_on_exit = 128 + caught_signal; }
int interrupt_status() { return status_on_exit; }

}  // namespace convlet::cli
