#include "runtime/engine/ladder.h"

#include <utility>

#include "runtime/cpu/cpu.h"
#include "runtime/engine/sharing.h"
#include "runtime/reference/reference.h"
#include "runtime/system/environment.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"

namespace convlet {

int card_ordinal(const std::string& name) {
  if (is_one_of(name, {"auto", "cpu", "cuda", "reference"})) return 0;
  const int ordinal =
      name.starts_with("cuda:") ? parse_number<int>(name.substr(5)).value_or(-1) : -1;
  if (ordinal < 0)
    fail_option("device", "there is no device '{}'; use auto, cpu, cuda, cuda:N or reference",
                printable(name));
  return ordinal;
}

void fail_while_running(const DeviceError& error) {
  fail(ErrorKind::device, "the GPU failed: {}; see `convlet doctor`, or use {}", error.what(),
       option("device", "cpu"));
}

OpenDevice open_device(const DeviceOptions& options) {
  const int ordinal = card_ordinal(options.name);
  return {options, is_one_of(options.name, {"cpu", "reference"})
                       ? cuda::Survey{}
                       : cuda::survey(ordinal, options, false)};
}

OpenDevice::OpenDevice(DeviceOptions options, const cuda::Survey& survey)
    : options(std::move(options)), setup_(survey.setup) {
  constexpr int max_threads = 1024;
  if (this->options.threads < 0 || this->options.threads > max_threads)
    fail_option("threads", "the number of threads must be from 1 to {}, not {}", max_threads,
                this->options.threads);
  info.reason = survey.reason;
  open();
}

void OpenDevice::open() {
  device.reset();
  while (setup_ && !device) {
    info.rung = !setup_->cudnn.empty() ? "cudnn" : !setup_->cublas.empty() ? "cublas" : "driver";
    try {
      device = cuda::make_device(*setup_, options.precision != Precision::fp32);
    } catch (const DeviceError& error) {
      step_down(error.what());
    }
  }
  if (!device) {
    if (options.name.starts_with("cuda"))
      fail(ErrorKind::device, "cannot run on {}: {}; see `convlet doctor`, or use {}", options.name,
           info.reason, option("device", "cpu"));
    device = options.name == "reference"
                 ? make_reference_device()
                 : make_cpu_device(options.threads > 0 ? options.threads : usable_cores(),
                                   lower_case(environment("CONVLET_CPU")),
                                   options.precision == Precision::bf16);
    info.rung = "cpu";
  }
  info.name = device->name();
  info.detail = device->detail();
  if (const ProcessGroup* processes = options.processes; ranks_in(processes) > 1)
    info.detail += fmt::format(", rank {} of {}", processes->rank(), processes->size());
}

void OpenDevice::step_down(const std::string& cause) {
  cuda::Setup& setup = setup_.value();
  const char* given_up = !setup.cudnn.empty()    ? "cuDNN"
                         : !setup.cublas.empty() ? "cuBLAS"
                                                 : "the GPU";
  info.reason = fmt::format("{} was given up: {}", given_up, cause);
  if (!setup.step_down()) setup_.reset();
}

void OpenDevice::prefer_cpu(const std::string& why) {
  info.reason = fmt::format("{}; {} takes the card anyway", why, option("device", "cuda"));
  failed_kernels.clear();
  setup_.reset();
  open();
}

void OpenDevice::recover_from(const DeviceError& error) {
  constexpr std::size_t patience = 4;
  if (!setup_)
    fail(error.kind(), "{}; use a smaller {} or model", error.what(), option("batch_size"));
  const bool of_library = error.kernel.starts_with("cudnn") || error.kernel.starts_with("cublas");
  if (of_library && failed_kernels.size() < patience &&
      failed_kernels.insert(error.kernel).second) {
    info.reason += fmt::format("{}{} was given up: {}", info.reason.empty() ? "" : "; ",
                               error.kernel, error.what());
    return;
  }
  failed_kernels.clear();
  step_down(error.what());
  open();
}

}  // namespace convlet
