// What runs in the probe's child process. It trains for a step, since a version check passes even
// with half of cuDNN missing.
#include "runtime/cuda/probe.h"

#include <algorithm>

#include "convlet/device.h"
#include "model/check/trial.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/installs.h"
#include "runtime/reference/reference.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

void load_libraries(const cuda::Setup& setup, cuda::ProbeResult& result) {
  if (!setup.driver.empty()) {
    const cuda::Driver driver = cuda::Driver::load(setup.driver);
    result.driver_path = driver.path;
    result.cards = cuda::count_cards(driver);
    const auto context = std::make_shared<cuda::Context>(driver, setup.ordinal);
    const cuda::Context::Lock lock(*context);
    const cuda::Gpu gpu(context);
    result.card = gpu.card();
    result.free_bytes = gpu.memory()[0];
    result.total_bytes = gpu.memory()[1];
  }
  if (!setup.cublas.empty()) result.version = cuda::Cublas::load(setup.cublas).version;
  if (setup.cudnn.empty()) return;
  const std::string cublas_version = std::exchange(result.version, "");
  const cuda::Cudnn cudnn = cuda::Cudnn::load(setup.cudnn);
  result.version = cudnn.version;
  result.cudnn_cuda = cudnn.cuda_major;
  if (!setup.cublas.empty() && !cublas_version.starts_with(fmt::format("{}.", cudnn.cuda_major)))
    throw cuda::FaultError(
        cuda::Fault::needs_other_cublas,
        fmt::format("it is for CUDA {} and needs {}, but the cuBLAS here is {}", cudnn.cuda_major,
                    cuda::library_file("cublas", cudnn.cuda_major), cublas_version));
}

void train_a_step(const cuda::Setup& setup) {
  constexpr TrialCase layers{
      "probe", {3, 9, 8}, 4, "conv(8,3) tanh conv(8,3,padding=1) dropout(0.5)"};
  const auto device = cuda::shared_device(setup, false);
  const auto reference_device = make_reference_device();
  Trial trial(layers, Mode::train, *device);
  Trial reference(layers, Mode::train, *reference_device);
  if (!setup.cudnn.empty() && std::ranges::none_of(trial.plans[0].steps, [](const Step& step) {
        return step.kernel.name.starts_with("cudnn");
      }))
    fail("it offers no algorithm for a plain convolution");
  trial.dry_run();
  if (const std::string fault = disagreement(trial, reference.outcome()); !fault.empty())
    fail("it computes wrong numbers: {}", fault);
}

}  // namespace

std::string probe(const std::vector<std::string>& arguments) {
  const cuda::Setup setup = cuda::setup_from_arguments(arguments);
  cuda::ProbeResult result;
  try {
    load_libraries(setup, result);
    if (!setup.driver.empty()) train_a_step(setup);
  } catch (const cuda::FaultError& error) {
    result.set_fault(error.fault, error.what());
  } catch (const OutOfMemory& error) {
    result.set_fault(cuda::Fault::card_memory, error.what());
  } catch (const Error& error) {
    result.set_fault(cuda::Fault::other, error.what());
  }
  return result.to_text();
}

}  // namespace convlet
