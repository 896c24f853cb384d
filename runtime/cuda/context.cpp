#include "runtime/cuda/context.h"

#include <fmt/core.h>

#include <array>

#include "runtime/cuda/fault.h"

namespace convlet::cuda {
namespace {

int device_at(const Driver& driver, int ordinal) {
  if (const int count = count_cards(driver); ordinal >= count)
    throw FaultError(Fault::no_card,
                     fmt::format("there is no card number {}: the driver sees {}", ordinal, count));
  int device = 0;
  driver.cuDeviceGet(&device, ordinal);
  return device;
}

Card query_card(const Driver& driver, int ordinal) {
  const int device = device_at(driver, ordinal);
  const auto attribute = [&](int which) {
    int value = 0;
    driver.cuDeviceGetAttribute(&value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  driver.cuDeviceGetName(name.data(), name.size() - 1, device);
  Card card{name.data(), 10 * attribute(attribute_major) + attribute(attribute_minor),
            attribute(attribute_processors)};
  driver.cuDriverGetVersion(&card.driver_cuda);
  return card;
}

}  // namespace

int count_cards(const Driver& driver) {
  driver.cuInit(0);
  int count = 0;
  driver.cuDeviceGetCount(&count);
  return count;
}

Context::Context(const Driver& driver, int ordinal)
    : driver(driver), card(query_card(driver, ordinal)) {
  // It is never released, because making it again takes a good part of a second.
  driver.cuDevicePrimaryCtxRetain(&handle_, device_at(driver, ordinal));
}

// These calls are unchecked, since destructors lock too. If one fails, so does the next call.
Context::Lock::Lock(Context& context) : context_(context) {
  context.mutex_.lock();
  if (context.depth_++ > 0) return;
  context.driver.cuCtxGetCurrent.unchecked(&former_);
  context.driver.cuCtxSetCurrent.unchecked(context.handle_);
}

Context::Lock::~Lock() {
  if (--context_.depth_ == 0) context_.driver.cuCtxSetCurrent.unchecked(former_);
  context_.mutex_.unlock();
}

}  // namespace convlet::cuda
