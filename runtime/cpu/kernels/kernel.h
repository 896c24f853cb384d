// What every CPU kernel uses: its tensors, its workspace, and ways to share out its work.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "runtime/cpu/kernels/simd.h"
#include "runtime/cpu/offers.h"

namespace convlet::cpu::CONVLET_ISA {

template <class T = float>
const T* input(const Call& call, std::size_t index) {
  return static_cast<const T*>(call.buffers.inputs[index]);
}
inline float* output(const Call& call, std::size_t index = 0) {
  return static_cast<float*>(call.buffers.outputs[index]);
}
template <class OpType>
const OpType& op_of(const Problem& problem) {
  return *std::get_if<OpType>(&problem.op);
}

struct Range {
  int first;
  int end;

  int size() const { return end - first; }
};

/// One of `parts` near-equal parts of 0..count, cut at multiples of `unit`.
inline Range part_of(int count, int part, int parts, int unit = 1) {
  if (parts == 1) return {0, count};
  const std::int64_t units = divide_up(count, unit);
  return {static_cast<int>(units * part / parts) * unit,
          std::min(count, static_cast<int>(units * (part + 1) / parts) * unit)};
}

/// Into how many tasks to cut `count` items of `item_size` floats each. A small job stays on one
/// thread, since handing it over would cost more than doing it.
inline int range_count(const ThreadPool& pool, int count, int item_size) {
  constexpr int floats_per_task = 8192;
  const std::int64_t worthwhile = std::int64_t{count} * item_size / floats_per_task;
  int parts = static_cast<int>(std::clamp<std::int64_t>(worthwhile, 1, 4L * pool.threads()));
  if (parts > pool.threads()) parts -= parts % pool.threads();
  return std::min(parts, count);
}

/// Calls work(range) in parallel on those parts.
template <class Work>
void for_ranges(ThreadPool& pool, int count, int item_size, const Work& work) {
  const int parts = range_count(pool, count, item_size);
  pool.for_each(parts, [&](int part, int /*thread*/) { work(part_of(count, part, parts)); });
}

/// Calls work(index, floats left) for each packet of `size` floats, in parallel.
template <class Work>
void for_packets(ThreadPool& pool, int size, const Work& work) {
  for_ranges(pool, divide_up(size, lanes), lanes, [&](Range packets) {
    const Work local = work;  // a store could alias the original's captures, which forces reloads
    for (int i = packets.first * lanes; i < packets.end * lanes; i += lanes) local(i, size - i);
  });
}

/// Prefetches this many packets of the next strip's memory, if there is a next strip. Memory
/// delivers about one packet in 20 cycles.
[[gnu::always_inline]] inline void look_ahead(Lookahead* next, int packets) {
  if (next == nullptr || next->empty()) return;
  const int lines = divide_up(packets * lanes, 16);
  const std::byte* const start = next->take(64 * lines);
  for (int i = 0; i < lines; ++i) __builtin_prefetch(start + 64 * i, 0, 2);
}

/// Equal buffers side by side: one for each thread, or for each task.
template <class T>
struct Slots {
  T* first = nullptr;
  std::size_t stride = 0;

  T* operator[](int slot) const { return first + stride * slot; }
};

/// Hands out a kernel's workspace. With no memory behind it, it only adds up the bytes, so the
/// code that lays a workspace out is also the code that measures it.
class Workspace {
 public:
  explicit Workspace(void* memory = nullptr, Workspace* packed = nullptr)
      : memory_(static_cast<std::byte*>(memory)), packed_(packed) {}

  /// The workspace for data that depends only on the weights. If they are constant, it is kept from
  /// run to run.
  Workspace& for_weights() { return packed_ != nullptr ? *packed_ : *this; }

  template <class T = float>
  Slots<T> take_slots(int slots, std::size_t count) {
    const auto slot_bytes = round_up<std::size_t>(count * sizeof(T), 64);
    void* first = memory_ != nullptr ? memory_ + bytes_ : nullptr;
    bytes_ += slot_bytes * slots;
    return {static_cast<T*>(first), slot_bytes / sizeof(T)};
  }
  template <class T = float>
  T* take(std::size_t count) {
    return take_slots<T>(1, count).first;
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  Workspace* packed_;
  std::size_t bytes_ = 0;
};

/// Offers a kernel that is a class: its constructor takes the workspace, and run() does the work.
/// If it has a pack(), that comes before each run, or for constant weights only before the first.
template <class Algorithm>
void offer_with_workspace(Offers& offers, const char* name, int line_unit = 1) {
  constexpr bool packs = requires { &Algorithm::pack; };
  static constexpr auto in_memory = [](const Call& call, const auto& use) {
    Workspace packed(call.buffers.packed);
    Workspace workspace(call.buffers.workspace,
                        packs && call.problem.constant_weights ? &packed : nullptr);
    use(Algorithm(call.problem, call.pool.threads(), workspace));
  };
  const auto pack = [](const Call& call) {
    if constexpr (packs) in_memory(call, [&](const auto& algorithm) { algorithm.pack(call); });
  };
  const auto run = [](const Call& call) {
    in_memory(call, [&](const auto& algorithm) {
      if constexpr (packs)
        if (!call.problem.constant_weights) algorithm.pack(call);
      algorithm.run(call);
    });
  };
  Workspace packed;
  Workspace measured(nullptr, packs && offers.problem.constant_weights ? &packed : nullptr);
  [[maybe_unused]] const Algorithm layout(offers.problem, offers.pool.threads(), measured);
  offers.add(name, run, measured.bytes(), pack, packed.bytes(), line_unit);
}

/// The activations that cost nothing to fuse: relu and relu6 only bound a value. NaN passes.
struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  /// Whether nothing is fused but `Others`, and an activation of that kind.
  template <class... Others>
  static bool cover(const Problem& problem) {
    const auto* activation = problem.find<op::Activate>();
    return problem.fuses_at_most<op::Activate, Others...>() &&
           (activation == nullptr || activation->kind == Activation::relu ||
            activation->kind == Activation::relu6);
  }
  static Bounds of(const Problem& problem) {
    const auto* activation = problem.find<op::Activate>();
    return activation != nullptr ? of(activation->kind) : Bounds{};
  }
  static Bounds of(Activation kind) {
    return kind == Activation::relu6 ? Bounds{0, 6} : Bounds{.low = 0};
  }
  Packet operator()(Packet x) const { return pmin(pmax(x, broadcast(low)), broadcast(high)); }
};

struct Largest {
  Packet value;
  Packet place;
};

/// The max instruction drops NaN, which would hide divergence. A sum of the same values keeps it,
/// so NaN is taken from there.
inline Packet or_nan(Packet largest, Packet sum) {
  return sum >= -std::numeric_limits<float>::infinity() ? largest : sum;
}

/// The maximum of value_at(i) for i below `count`, and its index, in each lane. Of equal values it
/// takes the first.
[[gnu::always_inline]] inline Largest largest_of(int count, const auto& value_at) {
  Largest largest{value_at(0), broadcast(0)};
  Packet sum = largest.value;
  for (int i = 1; i < count; ++i) {
    const Packet value = value_at(i);
    sum += value;
    largest.place = largest.value < value ? broadcast(static_cast<float>(i)) : largest.place;
    largest.value = pmax(largest.value, value);
  }
  return {or_nan(largest.value, sum), largest.place};
}

inline Packet inverse_deviation(const float* variance, double epsilon) {
  return 1.0F / psqrt<Packet>(load(variance) + static_cast<float>(epsilon));
}

}  // namespace convlet::cpu::CONVLET_ISA
