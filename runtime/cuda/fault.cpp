#include "runtime/cuda/fault.h"

#include <span>
#include <utility>

#include "runtime/system/text.h"

namespace convlet::cuda {
namespace {

using Sign = std::pair<std::string_view, Fault>;

constexpr Sign statuses[] = {
    {"CUDA_ERROR_NO_DEVICE", Fault::no_card},
    {"CUDA_ERROR_STUB_LIBRARY", Fault::stub_driver},
    {"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", Fault::driver_mismatch},
    {"CUDA_ERROR_DEVICE_UNAVAILABLE", Fault::card_busy},
    {"CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", Fault::compat_unsupported},
    {"CUDA_ERROR_SYSTEM_NOT_READY", Fault::fabric_not_ready},
    {"CUDA_ERROR_INVALID_PTX", Fault::kernels_rejected},
    {"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", Fault::kernels_rejected},
    {"CUDA_ERROR_NO_BINARY_FOR_GPU", Fault::kernels_rejected},
    {"CUDA_ERROR_OUT_OF_MEMORY", Fault::card_memory},
    {"CUBLAS_STATUS_ALLOC_FAILED", Fault::card_memory},
    {"CUDNN_STATUS_ALLOC_FAILED", Fault::card_memory}};

constexpr Sign dependencies[] = {
    {"zlibwapi", Fault::needs_zlibwapi},       {"msvcp140", Fault::needs_visual_cpp},
    {"vcruntime140", Fault::needs_visual_cpp}, {"libcuda.so", Fault::needs_driver},
    {"nvcuda", Fault::needs_driver},           {"cublas", Fault::needs_other_cublas}};

constexpr Sign last_words[] = {{"code 1455", Fault::small_paging_file},
                               {"error 1455", Fault::small_paging_file},
                               {"cannot allocate memory", Fault::host_memory},
                               {"failed to map segment", Fault::host_memory}};

Fault first_sign_in(std::string_view text, std::span<const Sign> signs) {
  for (const auto& [sign, fault] : signs)
    if (contains(text, sign)) return fault;
  return Fault::other;
}

}  // namespace

Fault fault_of(const SharedLibrary& unloaded) {
  switch (unloaded.fault()) {
    case LoadFault::absent: return Fault::library_absent;
    case LoadFault::dependency_absent:
      return first_sign_in(lower_case(unloaded.dependency()), dependencies);
    case LoadFault::no_memory: return Fault::host_memory;
    case LoadFault::small_paging_file: return Fault::small_paging_file;
    default: return Fault::other;
  }
}

Fault fault_of_status(std::string_view name) { return first_sign_in(name, statuses); }

Fault fault_of_crash(const std::string& output) {
  const std::string said = lower_case(output);
  const Fault fault = first_sign_in(said, last_words);
  return fault != Fault::other ? fault : first_sign_in(said, dependencies);
}

}  // namespace convlet::cuda
