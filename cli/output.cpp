#include "cli/output.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "cli/mpi_group.h"
#include "runtime/system/escape.h"
#include "runtime/system/fail.h"
#include "runtime/system/terminal.h"

namespace convlet::cli {
namespace {

bool printed_result = false;
bool bar_is_drawn = false;

void clear_progress() {
  if (bar_is_drawn) write_text(stderr, "\r\x1B[K");
  bar_is_drawn = false;
}

}  // namespace

bool has_printed_result() { return printed_result; }

void print_result(std::string_view text) {
  printed_result = true;
  clear_progress();
  const std::string shown = output_is_terminal() ? escape_controls(text) : "";
  if (!shown.empty()) text = shown;
  if (write_text(stdout, text)) return;
  if (errno == EPIPE) end_on_broken_pipe();
  fail(ErrorKind::io, "cannot write the result: {}", std::generic_category().message(errno));
}

void print_record(const CommonFlags& flags, const Record& record) {
  print_result(flags.json ? json_text(record, 0, print_result) + "\n" : record.text);
}

void print_message(std::string_view line) {
  clear_progress();
  write_text(stderr, escape_controls(line) + "\n");
}

void print_note(const CommonFlags& flags, std::string_view line) {
  if (!flags.quiet && rank() == 0) print_message(line);
}

void print_device(const CommonFlags& flags, const DeviceInfo& device) {
  if (!flags.quiet) print_message(device_lines(device));
}

void print_warning(std::string_view line) {
  if (rank() == 0) print_message(fmt::format("warning: {}", line));
}

ProgressBar& progress_bar() {
  static ProgressBar bar([](const ProgressLine& line) {
    const int columns = terminal_width();
    if (columns == 0 || rank() > 0) return;
    write_text(stderr, fmt::format("\r{}\x1B[K", line.text(columns)));
    bar_is_drawn = true;
  });
  return bar;
}

void show_loading(const LoadProgress& progress) { progress_bar().show(progress); }

}  // namespace convlet::cli
