#include "cli/progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "cli/output.h"

namespace convlet::cli {
namespace {

bool terminal_can_redraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string format_duration(double seconds) {
  const long whole = std::lround(std::ceil(seconds));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace

ProgressBar::ProgressBar(int epochs, std::size_t images_per_epoch)
    : epochs_(epochs),
      images_per_epoch_(static_cast<double>(images_per_epoch)),
      on_terminal_(terminal_can_redraw()) {}

void ProgressBar::show(const TrainProgress& progress) {
  const Clock::time_point now = Clock::now();
  if (!on_terminal_ || (drawn_ && now - last_drawn_ < std::chrono::milliseconds(100))) return;
  last_drawn_ = now;

  const auto in_epoch = static_cast<double>(progress.images);
  const double done = (progress.epoch - 1) * images_per_epoch_ + in_epoch;
  const double speed = done / std::chrono::duration<double>(now - start_).count();
  const std::string before = fmt::format("epoch {}/{}", progress.epoch, epochs_);
  const std::string after = fmt::format(
      "loss {:.4f}  {} images/s  {} left", progress.loss, with_commas(std::llround(speed)),
      format_duration((epochs_ * images_per_epoch_ - done) / speed));

  // A line that wraps could not be redrawn.
  const int columns = terminal_width() - 1;
  constexpr int room_for_text = 66;
  const int width = std::clamp(columns - room_for_text, 0, 30);
  const std::string filled(std::lround(width * in_epoch / images_per_epoch_), '#');
  const std::string line = width < 5 ? fmt::format("{}  {}", before, after)
                                     : fmt::format("{} [{:.<{}}] {}", before, filled, width, after);
  std::fputs(fmt::format("\r{}\x1B[K", line.substr(0, columns)).c_str(), stderr);
  drawn_ = true;
}

void ProgressBar::clear() {
  if (drawn_) std::fputs("\r\x1B[K", stderr);
  drawn_ = false;
}

}  // namespace convlet::cli
