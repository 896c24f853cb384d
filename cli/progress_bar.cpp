#include "cli/progress_bar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include <string>

#include "cli/mpi_group.h"
#include "cli/output.h"
#include "runtime/system/escape.h"
#include "runtime/system/terminal.h"
#include "runtime/system/units.h"

namespace convlet::cli {
namespace {

bool drawn = false;

std::string format_duration(double seconds) {
  const long whole = std::lround(std::ceil(seconds));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

bool time_to_draw() {
  static const bool on_terminal = terminal_width() > 0 && rank() == 0;
  static Stopwatch since_drawn;
  if (!on_terminal || since_drawn.seconds() < 0.1) return false;
  since_drawn = {};
  return true;
}

void draw(const std::string& before, double share, const std::string& after) {
  const int columns = terminal_width() - 1;  // a line that wraps could not be redrawn
  constexpr int room_for_text = 66;
  const int width = std::clamp(columns - room_for_text, 0, 30);
  const std::string filled(std::lround(width * std::min(share, 1.0)), '#');
  const std::string line = width < 5 ? fmt::format("{}  {}", before, after)
                                     : fmt::format("{} [{:.<{}}] {}", before, filled, width, after);
  std::fputs(fmt::format("\r{}\x1B[K", escape_controls(line).substr(0, columns)).c_str(), stderr);
  drawn = true;
}

}  // namespace

void clear_progress() {
  if (drawn) std::fputs("\r\x1B[K", stderr);
  drawn = false;
}

void show_loading(const LoadProgress& progress) {
  if (!time_to_draw()) return;
  const auto amount = progress.in_bytes ? format_bytes : with_commas;
  if (progress.total == 0) return draw(progress.task, 0, amount(progress.done));
  draw(progress.task, 1.0 * progress.done / progress.total,
       amount(progress.done) + " of " + amount(progress.total));
}

TrainingBar::TrainingBar(const TrainStart& start)
    : epochs_(start.plan.epochs),
      images_per_epoch_(static_cast<double>(start.training_images)),
      done_before_(start.epochs_done.size() * images_per_epoch_ + start.images_done) {}

void TrainingBar::show(const TrainProgress& progress) const {
  if (!time_to_draw()) return;
  const auto in_epoch = static_cast<double>(progress.images);
  const double done = (progress.epoch - 1) * images_per_epoch_ + in_epoch;
  const double speed = (done - done_before_) / watch_.seconds();
  draw(fmt::format("epoch {}/{}", progress.epoch, epochs_), in_epoch / images_per_epoch_,
       fmt::format("loss {:.4f}  {} images/s  {} left", progress.loss,
                   with_commas(std::llround(speed)),
                   format_duration((epochs_ * images_per_epoch_ - done) / speed)));
}

}  // namespace convlet::cli
