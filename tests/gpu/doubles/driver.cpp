#include <cuda.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <utility>
#include <vector>

#include "runtime/cuda/kernels/all.h"
#include "tests/gpu/doubles/double.h"
#include "tests/gpu/doubles/system.h"

using Work = std::function<void()>;

struct CUgraph_st {
  std::vector<Work> work;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  std::deque<Work> queue;
  std::size_t done = 0;
  CUgraph capture = nullptr;
};
struct CUevent_st {
  CUstream stream = nullptr;
  std::size_t place = 0;
};
struct CUmod_st {
  std::string ptx;
};
struct CUfunc_st {
  Work (*bind)(const void* argument, int blocks);
};

namespace gpu_double {
namespace {

constexpr std::size_t page = 4096;

struct Allocation {
  char* pages;
  std::size_t page_bytes;
  std::size_t bytes;
};

struct State {
  std::map<const char*, Allocation> device;
  std::map<const char*, std::size_t> pinned;
  std::map<std::string, long> counts;
  long free_bytes = setting("free", 1024) << 20;
  bool initialized = false;

  ~State() {
    std::ofstream file("counts.json");
    file << "{";
    for (const auto& [what, number] : counts) file << '"' << what << "\":" << number << ",";
    file << "\"leaks\":" << counts["handles"] + std::ssize(device) + std::ssize(pinned) << "}";
  }
} state;

thread_local bool has_context = false;

void open_memory(bool open) {
  for (const auto& [start, allocation] : state.device)
    allow_access(allocation.pages, allocation.page_bytes, open);
}

void run_until(CUstream stream, std::size_t place) {
  require(stream->capture == nullptr, "a wait during a capture");
  open_memory(true);
  for (; stream->done < place && !stream->queue.empty(); ++stream->done) {
    stream->queue.front()();
    stream->queue.pop_front();
  }
  open_memory(false);
}

char* host_address(CUdeviceptr pointer) { return std::bit_cast<char*>(pointer); }

template <class Kernel>
Work bind(const void* argument, int blocks) {
  return [kernel = *static_cast<const Kernel*>(argument), blocks] {
    for (int block = blocks; block-- > 0;) kernel.run(block);
  };
}

/// Every function but those that free something goes through here.
CUresult call(const char* function, const std::function<void()>& body) {
  require(state.initialized, "a call before cuInit");
  if (fails(function)) return CUDA_ERROR_UNKNOWN;
  body();
  return CUDA_SUCCESS;
}

template <class T>
T* made(T* handle) {
  count("handles");
  return handle;
}

template <class T>
CUresult destroy(T* handle) {
  count("handles", -1);
  delete handle;
  return CUDA_SUCCESS;
}

}  // namespace

long setting(const std::string& key, long otherwise) {
  const char* text = std::getenv("CONVLET_DOUBLE");
  const std::string settings = std::string(",") + (text != nullptr ? text : "");
  const std::size_t place = settings.rfind("," + key + "=");
  return place == std::string::npos ? otherwise
                                    : std::stol(settings.substr(place + key.size() + 2));
}

bool in_probe() {
  static const bool probing = command_line().find("--probe") != std::string::npos;
  return probing;
}

void count(const std::string& what, long amount) { state.counts[what] += amount; }

bool fails(const char* function) {
  static const long failing = in_probe() ? 0 : setting("fail", 0);
  static const bool sticky = setting("sticky", 0) != 0;
  count(function);
  const long number = ++state.counts["calls"];
  // Lets a test fail each function at its first and last calls.
  state.counts.try_emplace(std::string("first ") + function, number);
  state.counts[std::string("last ") + function] = number;
  return failing > 0 && (number == failing || (sticky && number > failing));
}

void require(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "misuse of the GPU: %s\n", message);
  std::abort();
}

void require_on_device(const void* pointer, std::size_t bytes) {
  const auto* start = static_cast<const char*>(pointer);
  auto after = state.device.upper_bound(start);
  require(after != state.device.begin(), "not a device pointer");
  --after;
  require(start + bytes <= after->first + after->second.bytes, "past the end of an allocation");
}

void enqueue(void* stream, Work work) {
  require(stream != nullptr, "work on the default stream");
  auto* own = static_cast<CUstream>(stream);
  if (own->capture != nullptr)
    own->capture->work.push_back(std::move(work));
  else
    own->queue.push_back(std::move(work));
}

float to_tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000) & 0xFFFFE000);
}

}  // namespace gpu_double

using namespace gpu_double;
using namespace convlet::cuda;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuInit(unsigned /*flags*/) {
  require(setting("driver_fault", 0) != 1, "the driver is broken");
  state.initialized = true;
  return setting("driver_fault", 0) == 2 ? CUDA_ERROR_NO_DEVICE : call(__func__, [] {});
}
CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NO_DEVICE       ? "CUDA_ERROR_NO_DEVICE"
          : error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
          : error == CUDA_ERROR_INVALID_PTX   ? "CUDA_ERROR_INVALID_PTX"
                                              : "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int* version) {
  return call(__func__, [&] { *version = setting("cuda", 13000); });
}
CUresult cuDeviceGetCount(int* number) {
  return call(__func__, [&] { *number = 1; });
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, [&] { *device = ordinal; });
}
CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  return call(__func__, [&] { std::snprintf(name, length, "a test double"); });
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const std::map<CUdevice_attribute, long> known{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, setting("sm", 86) / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, setting("sm", 86) % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 3}};
  return call(__func__, [&] { *value = known.at(attribute); });
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return call(__func__, [&] { *context = reinterpret_cast<CUcontext>(&state); });
}
CUresult cuCtxSetCurrent(CUcontext context) {
  return call(__func__, [&] { has_context = context != nullptr; });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return call(__func__, [&] {
    *free = state.free_bytes;
    *total = std::size_t{2} << 30;
    if (state.counts["cuMemGetInfo_v2"] == 1 && !in_probe())
      state.free_bytes -= setting("steal", 0) << 20;
  });
}
CUresult cuMemAlloc(CUdeviceptr* pointer, std::size_t bytes) {
  require(has_context && bytes > 0, "an allocation with no context, or of nothing");
  if (fails(__func__) || static_cast<long>(bytes) > state.free_bytes)
    return CUDA_ERROR_OUT_OF_MEMORY;
  const std::size_t aligned = (bytes + 255) / 256 * 256;
  const std::size_t page_bytes = (aligned + page - 1) / page * page;
  auto* pages = static_cast<char*>(map_pages(page_bytes + page));
  std::memset(pages, 0xFF, page_bytes);
  allow_access(pages, page_bytes + page, false);
  char* start = pages + page_bytes - aligned;
  state.device[start] = {pages, page_bytes, bytes};
  state.free_bytes -= static_cast<long>(bytes);
  count("bytes", static_cast<long>(bytes));
  state.counts["peak_bytes"] = std::max(state.counts["peak_bytes"], state.counts["bytes"]);
  *pointer = std::bit_cast<CUdeviceptr>(start);
  return CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr pointer) {
  const auto freed = state.device.extract(host_address(pointer));
  require(!freed.empty(), "a free of what was not allocated");
  unmap_pages(freed.mapped().pages, freed.mapped().page_bytes + page);
  state.free_bytes += static_cast<long>(freed.mapped().bytes);
  count("bytes", -static_cast<long>(freed.mapped().bytes));
  return CUDA_SUCCESS;
}
CUresult cuMemAllocHost(void** pointer, std::size_t bytes) {
  return call(__func__,
              [&] { state.pinned[static_cast<char*>(*pointer = std::malloc(bytes))] = bytes; });
}
CUresult cuMemFreeHost(void* pointer) {
  require(state.pinned.erase(static_cast<char*>(pointer)) == 1, "a free of what was not pinned");
  std::free(pointer);
  return CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  require_on_device(host_address(to), bytes);
  return call(__func__,
              [&] { enqueue(stream, [=] { std::memset(host_address(to), value, bytes); }); });
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  require_on_device(host_address(to), bytes);
  const auto* source = static_cast<const char*>(from);
  require(std::ranges::any_of(state.pinned,
                              [&](const auto& block) {
                                return source >= block.first &&
                                       source + bytes <= block.first + block.second;
                              }),
          "an upload from memory that is not pinned, which would make the host wait");
  count("uploaded_bytes", static_cast<long>(bytes));
  return call(__func__,
              [&] { enqueue(stream, [=] { std::memcpy(host_address(to), from, bytes); }); });
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  require_on_device(host_address(from), bytes);
  return call(__func__, [&] {
    enqueue(stream, [=] { std::memcpy(to, host_address(from), bytes); });
    run_until(stream, SIZE_MAX);  // as the real one does for memory that is not pinned
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return call(__func__, [&] { *stream = made(new CUstream_st); });
}
CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }
CUresult cuStreamSynchronize(CUstream stream) {
  run_until(stream, SIZE_MAX);
  return call(__func__, [] {});
}
CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return call(__func__, [&] { *event = made(new CUevent_st); });
}
CUresult cuEventDestroy(CUevent event) { return destroy(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call(__func__, [&] { *event = {stream, stream->done + stream->queue.size()}; });
}
CUresult cuEventSynchronize(CUevent event) {
  return call(__func__, [&] {
    if (event->stream != nullptr) run_until(event->stream, event->place);
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const std::string ptx = static_cast<const char*>(image);
  const std::size_t target = ptx.find(".target sm_");
  if (target == std::string::npos || std::stol(ptx.substr(target + 11, 4)) > setting("sm", 86))
    return CUDA_ERROR_INVALID_PTX;
  return call(__func__, [&] { *module = made(new CUmod_st{ptx}); });
}
CUresult cuModuleUnload(CUmodule module) { return destroy(module); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
#define DOUBLE_ENTRY(name, Type) {"convlet_" #name, {{bind<Type>}, sizeof(Type)}},
  static std::map<std::string, std::pair<CUfunc_st, std::size_t>> kernels{
      CONVLET_KERNELS(DOUBLE_ENTRY)};
  auto& [found, size] = kernels.at(name);
  const std::string parameter = std::string(name) + "_param_0[" + std::to_string(size) + "]";
  require(module->ptx.find(parameter) != std::string::npos,
          "the PTX and the host disagree on a kernel's arguments");
  *function = &found;
  return call(__func__, [] {});
}
CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned /*shared*/,
                        CUstream stream, void** arguments, void** /*extra*/) {
  require(has_context, "a launch from a thread with no context");
  require(blocks > 0 && threads == block_threads && grid_y * grid_z * block_y * block_z == 1,
          "a launch of the wrong shape");
  return call(__func__,
              [&] { enqueue(stream, function->bind(arguments[0], static_cast<int>(blocks))); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  if (setting("driver_fault", 0) == 3) return CUDA_ERROR_NOT_SUPPORTED;
  return call(__func__, [&] { stream->capture = made(new CUgraph_st); });
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = std::exchange(stream->capture, nullptr);
  const CUresult status = call(__func__, [] {});
  if (status != CUDA_SUCCESS) destroy(std::exchange(*graph, nullptr));
  return status;
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  return call(__func__, [&] { *executable = made(new CUgraphExec_st{*graph}); });
}
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call(__func__, [&] {
    for (const Work& work : executable->work) enqueue(stream, work);
  });
}
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(executable); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
