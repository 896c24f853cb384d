#include "cli/output.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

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
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw Error("cannot write the result: " + std::generic_category().message(errno));
}

void print_note(const CommonFlags& flags, std::string_view line) {
  if (!flags.quiet) std::fputs(fmt::format("{}\n", line).c_str(), stderr);
}

void print_warning(std::string_view line) {
  std::fputs(fmt::format("warning: {}\n", line).c_str(), stderr);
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

void check_output(const std::string& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs)
    if (std::error_code ignored; std::filesystem::equivalent(output, input, ignored) &&
                                 std::filesystem::is_regular_file(input, ignored))
      throw Error(
          fmt::format("{} is an input and would be overwritten; give -o another path", output));
  check_writable(output);
}

}  // namespace convlet::cli
