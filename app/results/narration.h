// The progress that both the command line and Python show while they work. The library only words
// it; the front end's callbacks do the printing.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>

#include "convlet/model.h"
#include "convlet/train.h"
#include "runtime/system/stopwatch.h"

namespace convlet {

/// Says yes at most ten times a second. Any thread may ask.
class Throttle {
 public:
  bool is_due();

 private:
  std::atomic<std::chrono::steady_clock::time_point> last_{std::chrono::steady_clock::now()};
};

struct ProgressLine {
  std::string label;
  double share_done;
  std::string detail;

  /// "epoch 2/10 [####......] loss 0.1234 ...", short enough not to wrap in a terminal that wide.
  std::string text(int columns) const;
};

class ProgressBar {
 public:
  explicit ProgressBar(std::function<void(const ProgressLine&)> draw) : draw_(std::move(draw)) {}

  void show(const LoadProgress& progress);
  void show_tuning(std::size_t done, std::size_t total);
  void start(const TrainStart& start);
  void show(const TrainProgress& progress);

 private:
  std::function<void(const ProgressLine&)> draw_;
  Throttle throttle_;
  int epochs_ = 0;
  double images_per_epoch_ = 0;
  double images_before_ = 0;  // done by the run that this one resumes
  Stopwatch since_start_;
};

/// Describes one run of training, line by line.
struct Narrator {
  /// Makes the callbacks of `options` narrate the run, and then call any on_start and on_epoch
  /// that were set before. The narrator must outlive the run.
  void attach(TrainOptions& options);
  /// For classification: the accuracy with its interval, the weakest class, and any overfitting.
  void summarize(const TrainResult& result) const;

  const Dataset& data;
  const Model& model;
  std::string data_name;  // may be empty
  std::function<void(const std::string&)> note;
  std::function<void(const DeviceInfo&)> note_device;  // apart, because every MPI rank prints it
  ProgressBar* bar;                                    // may be null
  int epochs = 0;                                      // of the stage that is running
};

/// A line that names the epoch which early stopping kept, or else nothing. Warns if the last epoch
/// was dropped because the starting weights did better.
std::string explain_kept_epoch(const TrainResult& result, const TrainOptions& options);

}  // namespace convlet
