// Results go to standard output; progress and warnings go to standard error.
#pragma once

#include <string>
#include <string_view>

#include "app/record/output_formats.h"
#include "app/results/narration.h"
#include "app/results/results.h"
#include "cli/command.h"
#include "cli/outputs.h"
#include "runtime/system/file.h"

namespace convlet::cli {

/// Throws if it cannot be written, as on a full disk. Control codes are escaped for a terminal.
void print_result(std::string_view text);
/// As JSON with --json, and otherwise as text.
void print_record(const CommonFlags& flags, const Record& record);
bool has_printed_result();

/// One line to standard error, whatever the flags and the rank.
void print_message(std::string_view line);
/// Unless --quiet.
void print_note(const CommonFlags& flags, std::string_view line);
/// Unless --quiet. Under MPI, this is the only note that every rank prints.
void print_device(const CommonFlags& flags, const DeviceInfo& device);
void print_warning(std::string_view line);

/// One line on standard error that redraws itself. It shows nothing unless that is a terminal.
ProgressBar& progress_bar();
void show_loading(const LoadProgress& progress);

}  // namespace convlet::cli
