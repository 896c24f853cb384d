#include <cuda.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <memory>
#include <sstream>
#include <utility>
#include <vector>

#include "runtime/cuda/kernels/all.h"
#include "tests/gpu/doubles/double.h"
#include "tests/gpu/doubles/ptx.h"
#include "tests/gpu/doubles/system.h"

using Work = std::function<void()>;

struct CUgraph_st {
  std::vector<std::pair<Work, double>> work;  // with what each takes
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  std::deque<Work> queue;
  std::size_t done = 0;
  CUgraph capture = nullptr;
  double clock = 0;
  bool timing = false;
};
struct CUevent_st {
  CUstream stream = nullptr;
  std::size_t place = 0;
  bool times = false;
  double clock = 0;
};
struct CUmod_st {
  std::string ptx;
  std::shared_ptr<const gpu_double::ptx::Module> parsed{};  // if it is to be interpreted
};
struct CUfunc_st {
  Work (*bind)(const void* argument, int blocks);
  std::size_t argument_bytes;
  std::string name{};
  std::shared_ptr<const gpu_double::ptx::Module> module{};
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
  bool has_crashed = false;

  ~State() {
    std::ofstream file("counts.json");
    file << "{";
    for (const auto& [what, number] : counts) file << '"' << what << "\":" << number << ",";
    file << "\"leaks\":" << counts["handles"] + std::ssize(device) + std::ssize(pinned) << "}";
  }
} state;

thread_local CUcontext current_context = nullptr;
bool has_context() { return current_context == reinterpret_cast<CUcontext>(&state); }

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

bool is_on_device(const void* pointer, std::size_t bytes) {
  const auto* start = static_cast<const char*>(pointer);
  auto after = state.device.upper_bound(start);
  if (after == state.device.begin()) return false;
  --after;
  return start + bytes <= after->first + after->second.bytes;
}

bool is_pinned(const void* pointer, std::size_t bytes) {
  const auto* start = static_cast<const char*>(pointer);
  return std::ranges::any_of(state.pinned, [&](const auto& block) {
    return start >= block.first && start + bytes <= block.first + block.second;
  });
}

void without_ptx_fault(const Work& work) try { work(); } catch (const ptx::Fault& fault) {
  require(false, fault.what());
}

Work interpret(const CUfunc_st& function, const void* argument, int blocks) {
  const auto* first = static_cast<const std::byte*>(argument);
  return [function, bytes = std::vector(first, first + function.argument_bytes), blocks] {
    count("interpreted " + function.name);
    without_ptx_fault([&] {
      ptx::run(*function.module, function.name, blocks, convlet::cuda::block_threads, bytes,
               is_on_device);
    });
  };
}

/// Every function but those that free something goes through here.
CUresult call(const char* function, const std::function<void()>& body) {
  require(state.initialized, "a call before cuInit");
  if (fails(function)) return state.has_crashed ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_UNKNOWN;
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
  return state.has_crashed || (failing > 0 && (number == failing || (sticky && number > failing)));
}

void crash() { state.has_crashed = true; }

void require(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "misuse of the GPU: %s\n", message);
  std::abort();
}

void require_on_device(const void* pointer, std::size_t bytes) {
  require(is_on_device(pointer, bytes), "bytes that are not all in one allocation");
}

void enqueue(void* stream, Work work, double ticks) {
  require(stream != nullptr, "work on the default stream");
  static const long idle = in_probe() ? 0 : setting("idle", 0);
  auto* own = static_cast<CUstream>(stream);
  if (own->capture != nullptr)
    own->capture->work.emplace_back(std::move(work), ticks);
  else if (own->timing || (idle > 0 && ticks >= idle))
    own->clock += ticks;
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
  *name = error == CUDA_ERROR_NO_DEVICE         ? "CUDA_ERROR_NO_DEVICE"
          : error == CUDA_ERROR_OUT_OF_MEMORY   ? "CUDA_ERROR_OUT_OF_MEMORY"
          : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
          : error == CUDA_ERROR_INVALID_PTX     ? "CUDA_ERROR_INVALID_PTX"
                                                : "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int* version) {
  return call(__func__, [&] { *version = setting("cuda", 13000); });
}
CUresult cuDeviceGetCount(int* number) {
  return call(__func__, [&] { *number = setting("cards", 1); });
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
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, setting("processors", 3)}};
  return call(__func__, [&] { *value = known.at(attribute); });
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return call(__func__, [&] { *context = reinterpret_cast<CUcontext>(&state); });
}
// These two touch only the thread, and so work even after a crash.
CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current_context;
  return CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context) {
  current_context = context;
  return CUDA_SUCCESS;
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
  require(has_context() && bytes > 0, "an allocation with no context, or of nothing");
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
  return call(__func__, [&] {
    enqueue(
        stream, [=] { std::memset(host_address(to), value, bytes); }, 0);
  });
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  require_on_device(host_address(to), bytes);
  require(is_pinned(from, bytes),
          "an upload from memory that is not pinned, which would make the host wait");
  count("uploaded_bytes", static_cast<long>(bytes));
  return call(__func__, [&] {
    enqueue(
        stream, [=] { std::memcpy(host_address(to), from, bytes); }, 0);
  });
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  require_on_device(host_address(from), bytes);
  return call(__func__, [&] {
    enqueue(
        stream, [=] { std::memcpy(to, host_address(from), bytes); }, 0);
    if (!is_pinned(to, bytes)) run_until(stream, SIZE_MAX);  // as the real one does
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
CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return call(__func__, [&] { *event = made(new CUevent_st{.times = flags == CU_EVENT_DEFAULT}); });
}
CUresult cuEventDestroy(CUevent event) {
  if (event->times && event->stream != nullptr) event->stream->timing = false;
  return destroy(event);
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call(__func__, [&] {
    *event = {stream, stream->done + stream->queue.size(), event->times, stream->clock};
    if (event->times) stream->timing = !stream->timing;
  });
}
#undef cuEventElapsedTime  // which newer headers send to a symbol that old drivers lack
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  require(start->times && end->times, "a time from events that keep none");
  return call(__func__, [&] {
    *milliseconds = static_cast<float>((end->clock - start->clock) * setting("tick", 1) * 1e-6);
  });
}
CUresult cuEventSynchronize(CUevent event) {
  return call(__func__, [&] {
    if (event->stream != nullptr) run_until(event->stream, event->place);
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const std::string text = static_cast<const char*>(image);
  const std::size_t target = text.find(".target sm_");
  if (target == std::string::npos || std::stol(text.substr(target + 11, 4)) > setting("sm", 86))
    return CUDA_ERROR_INVALID_PTX;
  return call(__func__, [&] {
    *module = made(new CUmod_st{text});
    std::ostringstream planted;
    if (setting("ptx", 0) == 2) planted << std::ifstream("planted.ptx").rdbuf();
    if (setting("ptx", 0) > 0)
      without_ptx_fault([&] {
        (*module)->parsed = std::make_shared<ptx::Module>(
            ptx::Module::parse(planted.view().empty() ? text : planted.str()));
      });
  });
}
CUresult cuModuleUnload(CUmodule module) {
  require(has_context(), "a module is unloaded with no context");
  return destroy(module);
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
#define DOUBLE_ENTRY(name, Type) {"convlet_" #name, {bind<Type>, sizeof(Type), "convlet_" #name}},
  static std::map<std::string, CUfunc_st> kernels{CONVLET_KERNELS(DOUBLE_ENTRY)};
  CUfunc_st& found = kernels.at(name);
  found.module = module->parsed;
  const std::string parameter =
      std::string(name) + "_param_0[" + std::to_string(found.argument_bytes) + "]";
  require(module->ptx.find(parameter) != std::string::npos,
          "the PTX and the host disagree on a kernel's arguments");
  *function = &found;
  return call(__func__, [] {});
}
CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned /*shared*/,
                        CUstream stream, void** arguments, void** /*extra*/) {
  require(has_context(), "a launch from a thread with no context");
  require(blocks > 0 && threads == block_threads && grid_y * grid_z * block_y * block_z == 1,
          "a launch of the wrong shape");
  const auto is = [&](const char* kind) { return function->name.find(kind) != std::string::npos; };
  const bool convolves = is("_conv_") || is("first_layer") || is("patch") || is("depthwise");
  const int grid = static_cast<int>(blocks);
  return call(__func__, [&] {
    enqueue(stream,
            function->module ? interpret(*function, arguments[0], grid)
                             : function->bind(arguments[0], grid),
            convolves ? setting("own", 100) : 1);
  });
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
  require(has_context(), "a graph is launched with no context");
  return call(__func__, [&] {
    for (const auto& [work, ticks] : executable->work) enqueue(stream, work, ticks);
    if (!stream->timing)
      state.counts["largest_graph"] =
          std::max<long>(state.counts["largest_graph"], std::ssize(executable->work));
  });
}
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(executable); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
