#include "runtime/engine/ladder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "runtime/cpu/cpu.h"
#include "runtime/cuda/crashes.h"
#include "runtime/engine/sharing.h"
#include "runtime/reference/reference.h"
#include "runtime/system/environment.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"

namespace convlet {

OpenDevice open_device(const DeviceOptions& options) {
  return {options, is_one_of(options.name, {"cpu", "reference"}) ? cuda::Survey{}
                                                                 : cuda::survey(options, false)};
}

OpenDevice open_device_for_jobs(const DeviceOptions& options) {
  // Ranks would have to agree on every change of device, so they keep their cards.
  if (options.name != "auto" || options.processes != nullptr) return open_device(options);
  OpenDevice open(options, {});
  open.info.reason = "this job is small, so no GPU was looked for";
  open.chooses_by_job = true;
  open.has_surveyed = false;
  return open;
}

OpenDevice::OpenDevice(DeviceOptions options, const cuda::Survey& survey)
    : options(std::move(options)) {
  constexpr int max_threads = 1024;
  if (this->options.threads < 0 || this->options.threads > max_threads)
    fail_option("threads", "the number of threads must be from 1 to {}, not {}", max_threads,
                this->options.threads);
  take(survey);
  open(true);
}

void OpenDevice::take(const cuda::Survey& survey) {
  setup_ = survey.setup;
  card_ = survey.card;
  info.reason.clear();
  if (!survey.reason.empty()) add_reason(survey.reason);
  if (!setup_) return;
  failed_kernels = cuda::crashed_kernels(card_);
  for (const std::string& kernel : failed_kernels)
    add_reason("the card works, though " + kernel + " is avoided, as it crashed before");
}

std::string OpenDevice::find_gpu() {
  if (!std::exchange(has_surveyed, true)) take(cuda::survey(options, false));
  if (!setup_) return {};
  return fmt::format("{} for CUDA {} with {} {}", card_.name, card_.driver_cuda, setup_->cublas,
                     setup_->cudnn);
}

void OpenDevice::use_gpu() {
  if (!device || device->is_host()) open(true);
}

void OpenDevice::prefer_cpu(const std::string& why) {
  open(false);
  info.reason = fmt::format("{}; to use the card anyway, give {}", why, option("device", "cuda"));
}

void OpenDevice::add_reason(const std::string& reason) {
  if (std::ranges::count(reasons_, reason) == 0) reasons_.push_back(reason);
  info.reason = fmt::format("{}", fmt::join(reasons_, "; "));
}

bool OpenDevice::must_find_crash() {
  if (!cuda::must_find_crash(card_, job)) return false;
  add_reason("the last run crashed this card, so this one waits for each kernel to find the cause");
  return true;
}

void OpenDevice::open(bool on_gpu) {
  if (device && !device->is_host()) device.reset();
  while (on_gpu && setup_) try {
      if (const std::string crash = cuda::crash_in_this_process(setup_->ordinal); !crash.empty()) {
        setup_.reset();
        add_reason("the GPU was given up: " + crash);
        break;
      }
      device = cuda::shared_device(*setup_, options.precision != Precision::fp32);
      info.rung = !setup_->cudnn.empty() ? "cudnn" : !setup_->cublas.empty() ? "cublas" : "driver";
      break;
    } catch (const DeviceError& error) {
      step_down(error);
    }
  info.reason = fmt::format("{}", fmt::join(reasons_, "; "));
  if (!device) {
    if (options.name.starts_with("cuda"))
      fail(ErrorKind::device, "cannot run on {}: {}; see `convlet doctor`, or use {}", options.name,
           info.reason, option("device", "cpu"));
    device = options.name == "reference" ? make_reference_device()
                                         : make_cpu_device(threads_or_cores(options.threads),
                                                           lower_case(environment("CONVLET_CPU")),
                                                           options.precision == Precision::bf16);
    info.rung = "cpu";
  }
  info.name = device->name();
  info.detail = device->detail();
  if (const ProcessGroup* processes = options.processes; ranks_in(processes) > 1)
    info.detail += fmt::format(", rank {} of {}", processes->rank(), processes->size());
}

void OpenDevice::step_down(const DeviceError& error) {
  cuda::Setup& setup = setup_.value();
  const char* given_up = !setup.cudnn.empty()    ? "cuDNN"
                         : !setup.cublas.empty() ? "cuBLAS"
                                                 : "the GPU";
  // If one cause ends several rungs, only the lowest of them is named.
  const std::string cause = error.kind() == ErrorKind::memory ? "memory" : error.what();
  if (std::exchange(last_cause_, cause) == cause) std::erase(reasons_, last_step_down_);
  add_reason(last_step_down_ = fmt::format("{} was given up: {}", given_up, error.what()));
  if (!setup.step_down()) setup_.reset();
}

std::string OpenDevice::record_failure(const DeviceError& error) {
  if (!setup_ || !device || !device->has_crashed()) return error.what();
  cuda::record_crash(setup_->ordinal, card_, job, error);
  return cuda::crash_in_this_process(setup_->ordinal);
}

void OpenDevice::recover_from(const DeviceError& error) {
  constexpr std::size_t patience = 4;
  if (!setup_ || device->is_host())
    fail(error.kind(), "{}; use a smaller {} or model", error.what(), option("batch_size"));
  if (device->has_crashed()) {
    cuda::record_crash(setup_->ordinal, card_, job, error);
  } else if (error.in_library && ++library_failures_ <= patience) {
    failed_kernels.insert(error.kernel);
    return add_reason(fmt::format("{} was given up: {}", error.kernel, error.what()));
  } else {
    library_failures_ = 0;
    step_down(error);
  }
  open(true);
}

void OpenDevice::continue_on_cpu(const DeviceError& error) {
  if (!chooses_by_job || device->is_host()) fail_while_running(error);
  add_reason("the GPU was given up: " + record_failure(error));
  setup_.reset();
  open(false);
}

void OpenDevice::fail_while_running(const DeviceError& error) {
  fail(ErrorKind::device, "the GPU failed: {}; see `convlet doctor`, or use {}",
       record_failure(error), option("device", "cpu"));
}

}  // namespace convlet
