#include "cli/output.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <set>
#include <system_error>

#include "cli/progress_bar.h"
#include "cli/team.h"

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
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw Error("cannot write the result: " + std::generic_category().message(errno));
}

void print_note(const CommonFlags& flags, std::string_view line) {
  clear_progress();
  if (!flags.quiet && rank() == 0) std::fputs(fmt::format("{}\n", line).c_str(), stderr);
}

void print_device(const CommonFlags& flags, const DeviceInfo& device) {
  clear_progress();
  if (!flags.quiet) std::fputs(fmt::format("device  {}\n", describe(device)).c_str(), stderr);
}

void print_warning(std::string_view line) {
  clear_progress();
  if (rank() == 0) std::fputs(fmt::format("warning: {}\n", line).c_str(), stderr);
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

Json to_json(const Metrics& metrics) {
  return {{"accuracy", metrics.accuracy}, {"loss", metrics.nll}, {"nll", metrics.nll}};
}

std::string with_commas(std::size_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string format_table(const std::vector<std::vector<std::string>>& rows,
                         std::size_t text_columns) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows)
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  std::string table;
  for (const auto& row : rows)
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - row[i].size(), ' ');
      table +=
          (i < text_columns ? row[i] + gap : gap + row[i]) + (i + 1 < row.size() ? "  " : "\n");
    }
  return table;
}

void check_outputs(const std::vector<std::string>& outputs,
                   const std::vector<std::string>& inputs) {
  if (rank() > 0) return;
  namespace fs = std::filesystem;
  std::set<fs::path> taken;
  std::error_code ignored;
  for (const std::string& output : outputs) {
    if (output.empty()) continue;
    for (const std::string& input : inputs)
      if (fs::equivalent(output, input, ignored) && fs::is_regular_file(input, ignored))
        throw Error(output + " is an input and would be overwritten; choose another path");
    check_writable(output);
    const fs::path real = fs::weakly_canonical(fs::absolute(output), ignored);
    if (!os::is_stream(output) && !taken.insert(real.empty() ? fs::path(output) : real).second)
      throw UsageError(output + " is named for two outputs; give each a path of its own");
  }
}

}  // namespace convlet::cli
