// One line on standard error that redraws itself. It shows nothing unless that is a terminal.
#pragma once

#include "convlet/train.h"
#include "runtime/system/stopwatch.h"

namespace convlet::cli {

/// To be called before anything else is printed.
void clear_progress();

void show_loading(const LoadProgress& progress);

class TrainingBar {
 public:
  explicit TrainingBar(const TrainStart& start);
  void show(const TrainProgress& progress) const;

 private:
  int epochs_;
  double images_per_epoch_;
  double done_before_;  // by the run that this one resumes
  Stopwatch watch_;
};

}  // namespace convlet::cli
