// Test doubles of the driver, cuBLAS and cuDNN, compiled against the real headers. They prove the
// logic of Convlet's GPU code, never its speed, and share their author's reading of NVIDIA's docs.
//
// They are strict where a real card would only be wrong now and then: the host cannot touch device
// memory, which starts as NaN and ends at a guard page, and work runs only when it is waited for.
// A misuse aborts. CONVLET_DOUBLE="key=value,..." sets the card and its faults:
//
//   cards            how many there are
//   processors       of the card
//   sm, cuda, free   compute capability, the driver's CUDA, and free MiB
//   cublas           its major version
//   cudnn, built_for its version as 91900, and its CUDA
//   workspace        the MiB that cuDNN's fastest algorithm wants; the second wants a twelfth
//   cudnn_fault      1 aborts, 2 hangs, 3 gives wrong numbers, 4 cannot load a part
//   tick             its nanoseconds. A small kernel takes one, cuDNN 2 to 10, and cuBLAS 20
//   own              the ticks of Convlet's own convolutions
//   nhwc             the ticks that channels-last adds to cuDNN's
//   ptx              1 interprets the PTX in place of the kernels' host build, and 2 planted.ptx
//   driver_fault     1 aborts, 2 sees no card, 3 refuses to capture graphs
//
// These spare the probe, so that they strike after it has passed:
//
//   fail, sticky     the call of this number fails, and with sticky=1 so do all later ones
//   idle             1 runs no kernel, for tests that only count, and 2 no convolution
//   steal            the MiB that another program takes as soon as the free memory has been asked
//   bad_algorithm    this forward algorithm of cuDNN's fails when it is run
//   wrong_algorithm  this one gets one number wrong in any direction, unless its inputs are zeros
//   crash_algorithm  this forward one reaches an illegal address, after which every call fails
//   crash_after      it does so only once it has run this many times
//
// At exit, what was counted is written to counts.json.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace gpu_double {

long setting(const std::string& key, long otherwise);
bool in_probe();

/// Counts a call, and says whether it is to fail.
bool fails(const char* function);
/// From now on every call fails, as after an illegal address.
void crash();
void count(const std::string& what, long amount = 1);

/// Aborts with the message unless the condition holds.
void require(bool condition, const char* message);
/// The bytes must lie inside one allocation.
void require_on_device(const void* pointer, std::size_t bytes);

/// Between two timing events the work is not done. Only its ticks go on the stream's clock.
void enqueue(void* stream, std::function<void()> work, double ticks = 1);

/// As the tensor cores round their inputs.
float to_tf32(float value);

}  // namespace gpu_double
