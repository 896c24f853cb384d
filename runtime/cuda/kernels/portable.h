// Lets one source be both the GPU's kernels and, in the tests' double of the driver, host code.
//
// A kernel is a struct of its arguments. Its run() is the work of one block, as a series of phases:
// each_thread() runs a phase on all of the block's threads, then waits for them. On the host that
// is a loop. Nothing here needs NVIDIA's headers or libdevice, so clang alone can compile it, to
// PTX that is old enough for sm_30.
#pragma once

#include <cstdint>

#if defined(__CUDA_ARCH__) || defined(__NVCC__)
#define CONVLET_ON_GPU
#define CONVLET_DEVICE __attribute__((device)) __attribute__((always_inline)) inline
#define CONVLET_SHARED __attribute__((shared))
#define CONVLET_UNROLL _Pragma("unroll")
#define CONVLET_ROLLED _Pragma("unroll 1")
#else
#include <cmath>
#define CONVLET_DEVICE inline
#define CONVLET_SHARED
#define CONVLET_UNROLL
#define CONVLET_ROLLED
#endif

namespace convlet::cuda {

constexpr int block_threads = 256;

#ifdef CONVLET_ON_GPU

template <class Phase>
CONVLET_DEVICE void each_thread(const Phase& phase) {
  unsigned thread = 0;
  asm("mov.u32 %0, %%tid.x;" : "=r"(thread));
  phase(static_cast<int>(thread % block_threads));  // which tells the compiler its range
  __syncthreads();
}

/// What a thread keeps from one phase to the next: its registers.
template <class T>
struct PerThread {
  T value{};
  CONVLET_DEVICE T& operator[](int /*thread*/) { return value; }
};

#define CONVLET_INSTRUCTION(name, instruction) \
  CONVLET_DEVICE float name(float x) {         \
    asm(instruction " %0, %0;" : "+f"(x));     \
    return x;                                  \
  }
CONVLET_INSTRUCTION(power_of_2, "ex2.approx.f32")
CONVLET_INSTRUCTION(log_base_2, "lg2.approx.f32")
CONVLET_INSTRUCTION(square_root, "sqrt.rn.f32")

/// Makes this thread's writes visible to other blocks before its later ones.
CONVLET_DEVICE void fence() { asm volatile("membar.gl;" ::: "memory"); }

/// Returns the counter, and adds 1 to it. After `last` it is 0 again.
CONVLET_DEVICE unsigned count_up(unsigned* counter, unsigned last) {
  unsigned before = 0;
  asm volatile("atom.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(counter), "r"(last) : "memory");
  return before;
}

#else

template <class Phase>
void each_thread(const Phase& phase) {
  // Out of order, so that a phase which relies on the order of its threads gives a wrong result.
  for (int i = 0; i < block_threads; ++i) phase((i * 77 + 13) % block_threads);
}

template <class T>
struct PerThread {
  T values[block_threads]{};
  T& operator[](int thread) { return values[thread]; }
};

inline float power_of_2(float x) { return std::exp2(x); }
inline float log_base_2(float x) { return std::log2(x); }
inline float square_root(float x) { return std::sqrt(x); }

inline void fence() {}
inline unsigned count_up(unsigned* counter, unsigned last) {
  const unsigned before = *counter;
  *counter = before < last ? before + 1 : 0;
  return before;
}

#endif

/// Whether this block is the last of `blocks` to get here. It can then read what the others wrote,
/// by from_other_block(). No block waits, and the order of arrival changes no sum.
CONVLET_DEVICE bool arrives_last(unsigned* arrivals, int blocks) {
  CONVLET_SHARED int is_last;
  each_thread([](int /*thread*/) { fence(); });
  each_thread([&](int thread) {
    if (thread > 0) return;
    is_last = static_cast<int>(count_up(arrivals, blocks - 1)) == blocks - 1 ? 1 : 0;
    fence();
  });
  return is_last != 0;
}

/// A load that bypasses this multiprocessor's L1 cache, which is not coherent with the others'.
CONVLET_DEVICE float from_other_block(const volatile float* value) { return *value; }

/// Loaded from shared memory by one instruction.
struct alignas(16) Quad {
  float at[4];
};

constexpr int smaller(int a, int b) { return a < b ? a : b; }
/// 0 <= value < end
constexpr bool is_below(int value, int end) {
  return static_cast<unsigned>(value) < static_cast<unsigned>(end);
}

template <class T>
CONVLET_DEVICE T copy_of(const void* bytes) {
  return *static_cast<const T*>(bytes);
}

CONVLET_DEVICE float exponential(float x) { return power_of_2(x * 1.44269504F); }
CONVLET_DEVICE float logarithm(float x) { return log_base_2(x) * 0.693147181F; }

/// Division by a number that is known when the kernel is launched, as a multiplication and a shift
/// (Granlund and Montgomery, 1994). A GPU has no instruction that divides integers.
class Divisor {
 public:
  struct Parts {
    int quotient;
    int remainder;
  };

  constexpr Divisor(int value = 1) : value_(value) {
    while ((std::int64_t{1} << shift_) < value) ++shift_;
    magic_ = static_cast<std::uint32_t>((((std::uint64_t{1} << shift_) - value) << 32) / value + 1);
  }

  constexpr int value() const { return value_; }
  /// `n` is not negative.
  constexpr Parts divide(int n) const {
    const auto high =
        static_cast<std::uint32_t>(std::uint64_t{magic_} * static_cast<std::uint32_t>(n) >> 32);
    const auto quotient = static_cast<int>((high + n) >> shift_);
    return {quotient, n - quotient * value_};
  }

 private:
  int value_;
  std::uint32_t shift_ = 0;
  std::uint32_t magic_ = 0;
};

/// The activations that are fused into other kernels: none, relu and relu6. NaN passes.
struct Clamp {
  bool at_zero = false;
  bool at_six = false;

  constexpr float operator()(float x) const {
    return at_zero && x < 0 ? 0 : at_six && x > 6 ? 6 : x;
  }
};

/// Makes a kernel of a struct whose at(i) is the work of one thread.
template <class Element>
struct EachElement {
  int count;
  int per_block;
  Element element;

  CONVLET_DEVICE void run(int block) const {
    each_thread([&](int thread) {
      const int end = smaller((block + 1) * per_block, count);
      CONVLET_ROLLED
      for (int i = block * per_block + thread; i < end; i += block_threads) element.at(i);
    });
  }
};

}  // namespace convlet::cuda
