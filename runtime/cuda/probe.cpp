#include "runtime/cuda/probe.h"

#include <fmt/format.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/cuda/installs.h"
#include "runtime/system/cache.h"
#include "runtime/system/child_process.h"
#include "runtime/system/environment.h"
#include "runtime/system/fail.h"
#include "runtime/system/fork.h"
#include "runtime/system/text.h"

namespace convlet::cuda {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Card, name, capability, processors, driver_cuda)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProbeResult, fault, error, driver_path, cards, card, free_bytes,
                                   total_bytes, version, cudnn_cuda)

namespace {

constexpr std::string_view marker = "convlet-probe-2 ";

std::optional<ProbeResult> find_result(const std::string& output) {
  const std::size_t start = output.rfind(marker);
  if (start == std::string::npos) return std::nullopt;
  const std::string line = output.substr(start, output.find('\n', start) - start);
  try {
    return nlohmann::json::parse(line.substr(marker.size())).get<ProbeResult>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

std::string cache_key(const std::vector<std::string>& command, const Setup& setup) {
  std::string kernel_module;
  std::getline(std::ifstream("/proc/driver/nvidia/version"), kernel_module);
  std::string key =
      fmt::format("probe of card {} by {} {} {}\n{}\n{}", setup.ordinal, CONVLET_VERSION,
                  file_stamp(command[0]), fmt::join(command, " "), setup.driver, kernel_module);
  for (const char* variable : {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "LD_LIBRARY_PATH"})
    key += "\n" + environment(variable);
  // Machines with other cards may share this home folder.
  std::error_code ignored;
  for (const auto& card :
       std::filesystem::directory_iterator("/proc/driver/nvidia/gpus", ignored)) {
    std::string model;
    std::getline(std::ifstream(card.path() / "information"), model);
    key += "\n" + model;
  }
  for (const std::string& library : {setup.cublas, setup.cudnn})
    if (!library.empty())
      for (const std::string& file : files_of(library)) key += "\n" + file_stamp(file);
  return key;
}

ProbeResult ask_child(std::vector<std::string> command, const Setup& setup) {
  // The first start on a new card has the driver compile the libraries' kernels.
  const double seconds = parse_number<double>(environment("CONVLET_PROBE_SECONDS")).value_or(60);
  command.insert(command.end(), {"--probe", std::to_string(setup.ordinal), setup.driver,
                                 setup.cublas, setup.cudnn});
  const ChildOutcome child = run_child(command, std::chrono::duration<double>(seconds));
  if (const auto result = find_result(child.output); result && child.failure.empty())
    return *result;

  ProbeResult failed;
  const std::string said = child.output.substr(0, child.output.find_last_not_of(" \r\n") + 1);
  if (child.started)
    failed.set_fault(child.hung ? Fault::hung : fault_of_crash(said),
                     fmt::format("it {} when tried{}{}",
                                 child.failure.empty() ? "gave no answer" : child.failure,
                                 said.empty() ? "" : ", saying: ", printable(said, 300)));
  else
    failed.set_fault(
        Fault::probe_absent,
        fmt::format("it cannot be tried, as {} does not start: {}", command[0], child.failure));
  return failed;
}

}  // namespace

std::string ProbeResult::to_text() const {
  return fmt::format(
      "\n{}{}\n", marker,
      nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::vector<std::string> probe_command(const DeviceOptions& options) {
  if (!options.probe_command.empty()) return options.probe_command;
  if (!options.probe_program.empty()) return {options.probe_program.string()};
  const std::string chosen = environment("CONVLET_PROBE");
  return {chosen.empty() ? "convlet" : chosen};
}

ProbeResult run_probe(const std::vector<std::string>& command, const Setup& setup, bool fresh) {
  const std::string key = cache_key(command, setup);
  // Only the child knows which file the driver is, so that file's stamp is stored with the result.
  const auto stamped = [](const ProbeResult& result) {
    return file_stamp(result.driver_path) + result.to_text();
  };
  static std::map<std::string, ProbeResult> in_this_process;
  if (const std::scoped_lock lock(fork_safe_mutex()); !fresh && in_this_process.contains(key))
    return in_this_process.at(key);
  const std::string known = recall(key).value_or("");
  if (const auto result = find_result(known); result && !fresh && known == stamped(*result))
    return *result;

  ProbeResult result = ask_child(command, setup);
  // Of the faults, only a hang is kept on disk, since it costs a minute. The others are quick to
  // find again, and may have been fixed.
  const bool library_hung = result.fault == Fault::hung && !(setup.cublas + setup.cudnn).empty();
  if (library_hung)
    result.error += "; `convlet doctor` tries again, for up to CONVLET_PROBE_SECONDS";
  const bool keep = result.works() || library_hung;
  if (keep || !known.empty()) remember(key, keep ? stamped(result) : "");
  const std::scoped_lock lock(fork_safe_mutex());
  // These two faults pass when another program ends.
  if (result.fault == Fault::card_memory || result.fault == Fault::card_busy)
    in_this_process.erase(key);
  else
    in_this_process[key] = result;
  return result;
}

Setup setup_from_arguments(const std::vector<std::string>& arguments) {
  if (arguments.size() != 4) fail("--probe is for Convlet's own use; run `convlet doctor`");
  return {parse_number<int>(arguments[0]).value_or(0), arguments[1], arguments[2], arguments[3]};
}

}  // namespace convlet::cuda
