#include "cli/output.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "cli/mpi_group.h"
#include "cli/progress_bar.h"
#include "runtime/system/escape.h"
#include "runtime/system/fail.h"
#include "runtime/system/terminal.h"

namespace convlet::cli {
namespace {
bool printed_result = false;
}  // namespace

bool has_printed_result() { return printed_result; }

std::string to_text(const Json& json) {
  // A path need not be UTF-8, but JSON must be.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void print_result(std::string_view text) {
  printed_result = true;
  clear_progress();
  const std::string shown = output_is_terminal() ? escape_controls(text) : "";
  if (!shown.empty()) text = shown;
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return;
  if (errno == EPIPE) end_on_broken_pipe();
  fail(ErrorKind::io, "cannot write the result: {}", std::generic_category().message(errno));
}

void print_message(std::string_view line) {
  clear_progress();
  std::fputs((escape_controls(line) + "\n").c_str(), stderr);
}

void print_note(const CommonFlags& flags, std::string_view line) {
  if (!flags.quiet && rank() == 0) print_message(line);
}

void print_device(const CommonFlags& flags, const DeviceInfo& device) {
  if (!flags.quiet) print_message("device  " + describe(device));
}

void print_warning(std::string_view line) {
  if (rank() == 0) print_message(fmt::format("warning: {}", line));
}

std::string describe(const DeviceInfo& device) {
  return fmt::format("{} ({}){}{}", device.name, device.detail,
                     device.reason.empty() ? "" : ", because " + device.reason,
                     device.memory.empty() ? "" : "\nmemory  " + device.memory);
}

Json device_json(const DeviceInfo& device) {
  return {{"device", device.name},
          {"device_detail", device.detail},
          {"device_reason", device.reason},
          {"rung", device.rung},
          {"memory_note", device.memory}};
}

const char* score_key(ObjectiveKind objective) {
  return objective == ObjectiveKind::regression ? "r2" : "accuracy";
}

const char* samples_in(const TableSpec& table) { return table.inputs.empty() ? "images" : "rows"; }

std::string samples_and_answers(const Dataset& data) {
  const auto counted = [](std::size_t count, const char* one, const char* many) {
    return fmt::format("{} {}", count, count == 1 ? one : many);
  };
  const std::size_t columns = data.table().inputs.size(), targets = data.target_names().size();
  return fmt::format("{} of {}, {}", samples_in(data.table()),
                     columns > 0 ? counted(columns, "column", "columns") : data.shape().to_string(),
                     data.objective() == ObjectiveKind::regression
                         ? counted(targets, "number to predict", "numbers to predict")
                     : targets > 0            ? counted(targets, "label", "labels")
                     : data.classes().empty() ? "with no labels"
                                              : counted(data.classes().size(), "class", "classes"));
}

Json to_json(const Score& score, ObjectiveKind objective) {
  return {{score_key(objective), score.value}, {"loss", score.loss}, {"nll", score.loss}};
}

Json to_json(const Metrics& metrics) {
  return to_json({metrics.accuracy, metrics.nll}, ObjectiveKind::classification);
}

std::string with_commas(std::size_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string format_table(const std::vector<std::vector<std::string>>& rows,
                         std::size_t text_columns) {
  const auto width_of = [](const std::string& text) -> std::size_t {
    return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
  };
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows)
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  std::string table;
  for (const auto& row : rows)
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - width_of(row[i]), ' ');
      table += (i >= text_columns    ? gap + row[i]
                : i + 1 < row.size() ? row[i] + gap
                                     : row[i]) +
               (i + 1 < row.size() ? "  " : "\n");
    }
  return table;
}

}  // namespace convlet::cli
