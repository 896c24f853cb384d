// An interpreter for the PTX that ships, so that tests run the same text as a card's driver gets.
// It knows only the forms of instruction that the kernels use, and any other is a fault.
//
// It also faults on what a card would get wrong only now and then: an access out of bounds or out
// of alignment, a barrier that not every thread reaches, a read of memory that nothing wrote, and
// two threads that touch one word, at least one to write, with nothing to order them.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace gpu_double::ptx {

struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// NOLINTBEGIN(readability-identifier-naming): `and`, `or`, `xor` and `not` are taken
enum class Code : std::uint8_t {
  mov,
  add,
  sub,
  mul,
  mul_hi,
  mul_wide,
  mad,
  div,
  rcp,
  sqrt,
  ex2,
  lg2,
  neg,
  abs,
  min,
  max,
  and_,
  or_,
  xor_,
  not_,
  shl,
  shr,
  bfe,
  setp,
  selp,
  cvt,
  load,
  store,
  count_up,
  fence,
  bra,
  bar,
  ret
};
// NOLINTEND(readability-identifier-naming)
enum class Space : std::uint8_t { global, shared, param };

struct Type {
  char kind = 'b';  // or u, s, f
  int bits = 0;
};

/// Its value is the register's plus the constant. Register 0 holds 0.
struct Operand {
  int reg = 0;
  std::uint64_t constant = 0;
};
constexpr int thread_register = 1, block_register = 2;

/// The outcomes for which a comparison holds.
enum Outcome : std::uint8_t { less = 1, equal = 2, greater = 4, unordered = 8 };

struct Instruction {
  Code code{};
  Type type{}, source_type{};
  Space space{};
  int vector = 1;
  bool is_volatile = false;
  int outcomes = 0;
  int guard = 0;
  bool guard_wanted = false;
  std::array<Operand, 5> operands{};
  std::string text{};
};

struct Entry {
  std::vector<Instruction> code;
  int registers = 0;
  std::size_t parameter_bytes = 0;
};

struct Module {
  static Module parse(const std::string& text);

  std::map<std::string, Entry> entries;
  /// For each word of shared memory, whether it is in a variable and not in the gap after one.
  std::vector<bool> shared_words;
};

/// Global memory that is all ones counts as unwritten.
void run(const Module& module, const std::string& entry, int blocks, int threads,
         std::span<const std::byte> parameters,
         const std::function<bool(const void*, std::size_t)>& is_on_device);

}  // namespace gpu_double::ptx
