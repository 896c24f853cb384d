#include "runtime/plan/device.h"

#include <cstring>
#include <new>

#include "runtime/system/machine.h"
#include "runtime/system/stopwatch.h"
#include "runtime/system/units.h"

namespace convlet {

std::string kernel_id(const Problem& problem, const Kernel& kernel) {
  return fmt::format("{} by {}", name_of(problem.op), kernel.name.substr(0, kernel.name.find(',')));
}

std::string shapes_of(const Problem& problem) {
  std::string shapes;
  for (const auto* types : {&problem.inputs, &problem.outputs})
    for (const TensorType& type : *types) shapes += " " + to_string(type.dimensions());
  return shapes;
}

double Device::time(const std::function<void()>& work) {
  const Stopwatch watch;
  work();
  synchronize();
  return watch.seconds();
}

Device::Block HostDevice::allocate(std::size_t bytes) {
  constexpr std::align_val_t cache_line{64};
  void* block = operator new(bytes + slack_bytes, cache_line, std::nothrow);
  if (block == nullptr)
    throw OutOfMemory(fmt::format("the system refused {} of memory", format_bytes(bytes)));
  prefer_large_pages(block, bytes);
  std::memset(block, 0, bytes + slack_bytes);
  return {static_cast<std::byte*>(block), [](std::byte* p) { operator delete(p, cache_line); }};
}

void HostDevice::clear(void* to, std::size_t bytes) { std::memset(to, 0, bytes); }

void HostDevice::upload(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
}

void HostDevice::download(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
}

}  // namespace convlet
