// Runs a block's threads one after another, each as far as the next barrier. A phase is the stretch
// between two barriers.
#include <cstring>
#include <unordered_map>

#include "tests/gpu/doubles/ptx_arithmetic.h"

namespace gpu_double::ptx {
namespace {

constexpr int nobody = -1, several = -2;

struct Toucher {
  int block = nobody;
  int phase = 0;
  int thread = nobody;
};

/// Who has used a word during this launch.
struct History {
  Toucher writer, reader;
};

class Launch {
 public:
  Launch(const Module& module, const Entry& entry, int blocks, int threads,
         std::span<const std::byte> parameters,
         const std::function<bool(const void*, std::size_t)>& is_on_device)
      : module_(module),
        entry_(entry),
        parameters_(parameters),
        is_on_device_(is_on_device),
        registers_(static_cast<std::size_t>(threads) * entry.registers),
        next_(threads),
        unfenced_(threads),
        shared_(4 * module.shared_words.size()),
        published_until_(blocks) {}

  void run_block(int block) {
    const int threads = static_cast<int>(next_.size());
    now_ = {block, 0, 0};
    has_counted_ = false;
    shared_history_.assign(module_.shared_words.size(), {});
    std::ranges::fill(next_, 0);
    std::ranges::fill(unfenced_, 0);
    for (bool ended = false; !ended; ++now_.phase) {
      for (now_.thread = 0; now_.thread < threads; ++now_.thread) {
        const bool returned = run_thread();
        if (now_.thread > 0 && (returned != ended || (!ended && next_[now_.thread] != next_[0])))
          fail("a barrier that not every thread reaches");
        ended = returned;
      }
    }
  }

 private:
  /// Whether it has ended, and not stopped at a barrier.
  bool run_thread() {
    Bits* const r = &registers_[static_cast<std::size_t>(now_.thread) * entry_.registers];
    r[thread_register] = now_.thread;
    r[block_register] = now_.block;
    for (std::size_t& next = next_[now_.thread];;) {
      const Instruction& i = *(current_ = &entry_.code.at(next++));
      if (i.guard != 0 && ((r[i.guard] & 1) != 0) != i.guard_wanted) continue;
      const auto value = [&](int k) { return r[i.operands[k].reg] + i.operands[k].constant; };
      const std::size_t size = i.type.bits / 8;
      switch (i.code) {
        case Code::ret: return true;
        case Code::bar: return false;
        case Code::bra: next = value(0); break;
        case Code::fence: unfenced_[now_.thread] = 0; break;
        case Code::count_up: r[i.operands[0].reg] = count_up(value(1), value(2)); break;
        case Code::load: {
          const std::byte* from = access(value(i.vector), false);
          for (int k = 0; k < i.vector; ++k)
            std::memcpy(&(r[i.operands[k].reg] = 0), from + k * size, size);
          break;
        }
        case Code::store: {
          std::byte* to = access(value(0), true);
          for (int k = 0; k < i.vector; ++k) {
            const Bits bits = value(1 + k);
            std::memcpy(to + k * size, &bits, size);
          }
          break;
        }
        default: r[i.operands[0].reg] = compute(i, value(1), value(2), value(3));
      }
    }
  }

  /// If all that the block has written is fenced, others that count after it may read that.
  Bits count_up(Bits address, Bits last) {
    auto* const counter = std::bit_cast<std::uint32_t*>(address);
    if (address % 4 != 0 || !is_on_device_(counter, 4)) fail("a counter out of bounds");
    if (std::ranges::count(unfenced_, 1) == 0) published_until_[now_.block] = now_.phase;
    has_counted_ = true;
    const std::uint32_t before = *counter;
    *counter = before >= static_cast<std::uint32_t>(last) ? 0 : before + 1;
    return before;
  }

  std::byte* access(Bits address, bool writes) {
    const Instruction& i = *current_;
    const std::size_t bytes = std::size_t{1} * i.vector * i.type.bits / 8;
    if (address % bytes != 0) fail("an access out of alignment");
    if (i.space == Space::param) {
      if (writes || address > parameters_.size() - bytes) fail("an access out of bounds");
      return const_cast<std::byte*>(&parameters_[address]);
    }
    if (i.space == Space::shared) {
      if (address >= shared_.size() || !module_.shared_words[address / 4] ||
          !module_.shared_words[(address + bytes - 1) / 4])
        fail("an access out of bounds");
      for (Bits word = address / 4; word <= (address + bytes - 1) / 4; ++word) {
        if (!writes && shared_history_[word].writer.block == nobody)
          fail("a read of unwritten memory");
        touch(shared_history_[word], writes);
      }
      return &shared_[address];
    }
    auto* const start = std::bit_cast<std::byte*>(address);
    if (!is_on_device_(start, bytes)) fail("an access out of bounds");
    if (writes) unfenced_[now_.thread] = 1;
    // Neighbours may write the bytes of one word, so narrower accesses are not followed.
    for (std::size_t offset = 0; offset + 4 <= bytes; offset += 4) {
      History& history = global_history(address + offset);
      if (!writes && i.type.kind == 'f' && i.type.bits == 32 && history.writer.block == nobody &&
          std::memcmp(start + offset, "\xFF\xFF\xFF\xFF", 4) == 0)
        fail("a read of unwritten memory");
      touch(history, writes);
    }
    return start;
  }

  History& global_history(Bits address) {
    constexpr Bits page_words = 256;
    std::vector<History>& page = global_history_[address / 4 / page_words];
    page.resize(page_words);
    return page[address / 4 % page_words];
  }

  bool is_ordered_after(const Toucher& earlier) const {
    return earlier.block == nobody ||
           (earlier.block == now_.block &&
            (earlier.phase < now_.phase || earlier.thread == now_.thread));
  }

  void touch(History& history, bool writes) const {
    const Toucher& writer = history.writer;
    const bool handed_over = !writes && current_->is_volatile && has_counted_ &&
                             writer.block >= 0 && writer.phase < published_until_[writer.block];
    if ((!is_ordered_after(writer) && !handed_over) ||
        (writes && !is_ordered_after(history.reader)))
      fail("a race");
    if (writes)
      history.writer = now_;
    else if (Toucher& reader = history.reader; is_ordered_after(reader))
      reader = now_;
    else
      reader = {reader.block == now_.block ? now_.block : several, now_.phase, several};
  }

  [[noreturn]] void fail(const std::string& what) const {
    throw Fault(what + ", by thread " + std::to_string(now_.thread) + " of block " +
                std::to_string(now_.block) + ", at" + current_->text);
  }

  const Module& module_;
  const Entry& entry_;
  std::span<const std::byte> parameters_;
  const std::function<bool(const void*, std::size_t)>& is_on_device_;
  std::vector<Bits> registers_;
  std::vector<std::size_t> next_;  // each thread's instruction
  std::vector<int> unfenced_;      // 1 for a thread that has written since its last fence
  std::vector<std::byte> shared_;
  std::vector<History> shared_history_;
  std::unordered_map<Bits, std::vector<History>> global_history_;
  std::vector<int> published_until_;  // each block's phase
  bool has_counted_ = false;
  Toucher now_;
  const Instruction* current_ = nullptr;
};

}  // namespace

void run(const Module& module, const std::string& entry, int blocks, int threads,
         std::span<const std::byte> parameters,
         const std::function<bool(const void*, std::size_t)>& is_on_device) try {
  Launch launch(module, module.entries.at(entry), blocks, threads, parameters, is_on_device);
  for (int block = 0; block < blocks; ++block) launch.run_block(block);
} catch (const Fault& fault) {
  throw Fault(entry + " has " + fault.what());
}

}  // namespace gpu_double::ptx
