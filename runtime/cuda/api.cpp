#include "runtime/cuda/api.h"

#include <fmt/core.h>

#include <array>
#include <atomic>

#include "runtime/cuda/fault.h"
#include "runtime/cuda/installs.h"

namespace convlet::cuda {
namespace {

SharedLibrary open_library(const std::string& path) {
  SharedLibrary library(path);
  if (library.fault() != LoadFault::none) throw FaultError(fault_of(library), library.error());
  return library;
}

/// A library's parts are loaded first, by their full paths. Otherwise it would take a missing part
/// from wherever the system finds one, and mix two installations.
SharedLibrary open_with_parts(const std::string& path) {
  // Parts find each other by name, so a process can hold only one installation of a version.
  const std::filesystem::path file = path;
  if (const std::string loaded = SharedLibrary::loaded_file(file.filename().string());
      !loaded.empty())
    if (std::error_code ignored; !std::filesystem::equivalent(loaded, file, ignored))
      throw DeviceError(
          fmt::format("this process has loaded {}, and cannot use {} beside it; use Convlet in a "
                      "process of its own",
                      loaded, path));
  for (const std::string& part : parts_of(path)) open_library(part);
  for (const std::string& part : optional_parts_of(path)) const SharedLibrary if_it_loads(part);
  return open_library(path);
}

template <class Pointer>
Pointer require(const SharedLibrary& library, const char* name) {
  void* symbol = library.symbol(name);
  if (symbol == nullptr)
    throw DeviceError(fmt::format("it is too old or the wrong file: it has no {}", name));
  return reinterpret_cast<Pointer>(symbol);
}

std::string version_of(const Function<int, int*>& get_property) {
  std::array<int, 3> version{};
  for (const int part : {property_major, property_minor, property_patch})
    get_property(part, &version.at(part));
  return fmt::format("{}.{}.{}", version[0], version[1], version[2]);
}

std::atomic<int (*)(int, const char**)> driver_error_name;

const char* driver_status_name(int status) {
  const char* name = nullptr;
  driver_error_name.load()(status, &name);
  return name;
}

// Only cuBLAS 11.4 and later can name their statuses.
const char* cublas_status_name(int status) {
  switch (status) {
    case 1: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case 3: return "CUBLAS_STATUS_ALLOC_FAILED";
    case 8: return "CUBLAS_STATUS_ARCH_MISMATCH";
    case 13: return "CUBLAS_STATUS_EXECUTION_FAILED";
    default: return nullptr;
  }
}

}  // namespace

void throw_failed_call(std::string_view function, int status, const char* status_name) {
  const std::string message =
      fmt::format("{} failed with {}", function,
                  status_name != nullptr ? status_name : fmt::format("status {}", status));
  if (function == "cuMemAlloc_v2" && status == error_out_of_memory) throw OutOfMemory(message);
  throw FaultError(fault_of_status(status_name != nullptr ? status_name : ""), message);
}

#define CONVLET_BIND(symbol, ...) \
  api.symbol = {#symbol, require<decltype(api.symbol.unchecked)>(library, #symbol), status_name};

Driver Driver::load(const std::string& path) {
  const SharedLibrary library = open_library(path);
  const auto status_name = driver_status_name;
  Driver api;
  api.path = library.path();
  CONVLET_DRIVER_FUNCTIONS(CONVLET_BIND)
  driver_error_name = api.cuGetErrorName.unchecked;
  try {
    CONVLET_GRAPH_FUNCTIONS(CONVLET_BIND)
  } catch (const DeviceError&) {
    api.has_graphs = false;
  }
  return api;
}

Cublas Cublas::load(const std::string& path) {
  const SharedLibrary library = open_with_parts(path);
  const auto status_name = cublas_status_name;
  Cublas api;
  CONVLET_CUBLAS_FUNCTIONS(CONVLET_BIND)
  api.version = version_of(api.cublasGetProperty);
  return api;
}

Cudnn Cudnn::load(const std::string& path) {
  const SharedLibrary library = open_with_parts(path);
  // cuDNN 9 renumbered the statuses, so they are only ever compared with 0.
  const auto status_name = require<const char* (*)(int)>(library, "cudnnGetErrorString");
  Cudnn api;
  CONVLET_CUDNN_FUNCTIONS(CONVLET_BIND)
  api.version = version_of(api.cudnnGetProperty);
  api.cuda_major =
      static_cast<int>(require<std::size_t (*)()>(library, "cudnnGetCudartVersion")() / 1000);
  return api;
}

}  // namespace convlet::cuda
