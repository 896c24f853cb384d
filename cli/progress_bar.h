#pragma once

#include <chrono>
#include <cstddef>

#include "convlet/train.h"

namespace convlet::cli {

/// One line on standard error that redraws itself. It shows nothing unless that is a terminal.
class ProgressBar {
 public:
  ProgressBar(int epochs, std::size_t images_per_epoch);
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(const TrainProgress& progress);
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  int epochs_;
  double images_per_epoch_;
  bool on_terminal_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_drawn_ = start_;
};

}  // namespace convlet::cli
