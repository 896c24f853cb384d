// The gradients of a convolution that a max-pool follows. Only the best_tap of each window has a
// gradient, and relu and dropout zero most of those, so a dense GEMM would mostly multiply
// zeros. These kernels list the entries g of dy that are left and visit nothing else:
//
//   dx[patch under the best_tap] += g · W[channel]      dW[channel] += g · x[patch under the
//   best_tap]
//
// Entries with the same target are listed together, so that their sum stays in registers.
#include <array>
#include <utility>

#include "runtime/cpu/kernels/conv.h"
#include "runtime/cpu/kernels/conv_geometry.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// One term of a sum: factor · source[offset...].
struct Term {
  int offset;
  float factor;
};

/// A stretch of a filter that is contiguous in the image too.
struct Segment {
  int source;
  int target;
  int length;
};

constexpr int max_segments = vector_registers == 32 ? 3 : 2;
constexpr int max_segment_vectors = vector_registers == 32 ? 8 : 6;

template <int Segments, int Vectors>
[[gnu::flatten]] void add_terms(const Term* term, const Term* end, const Segment* segments,
                                const float* source, float* target) {
  const float* from[Segments];
  Packet sums[Segments][Vectors];
#pragma GCC unroll 4
  for (int s = 0; s < Segments; ++s) {
    from[s] = source + segments[s].source;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sums[s][v] = broadcast(0);
  }
  do {
    const Packet factor = broadcast(term->factor);
#pragma GCC unroll 4
    for (int s = 0; s < Segments; ++s) {
      const float* row = from[s] + term->offset;
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        sums[s][v] = pmadd(factor, load(row + v * lanes), sums[s][v]);
    }
  } while (++term != end);
#pragma GCC unroll 4
  for (int s = 0; s < Segments; ++s) {
    float* to = target + segments[s].target;
    const int length = segments[s].length;
    const auto add_to_target = [&](int count) {
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        if (v * lanes < count)
          store(to + v * lanes, load(to + v * lanes) + sums[s][v], count - v * lanes);
    };
    // The usual length is passed as a constant, so that its bounds checks are compiled away.
    length == Vectors* lanes ? add_to_target(Vectors * lanes) : add_to_target(length);
  }
}

template <std::size_t... Index>
constexpr auto make_adders(std::index_sequence<Index...> /*unused*/) {
  return std::array{add_terms<Index / max_segment_vectors + 1, Index % max_segment_vectors + 1>...};
}

/// Adds weighted sums of filters to a patch of the image, or of patches to a filter.
class PatchAdder {
 public:
  PatchAdder(const ConvGeometry& g, Workspace& workspace)
      : vectors_(
            divide_up(g.run_length, lanes * divide_up(g.run_length, lanes * max_segment_vectors))),
        count_(g.filter_size / g.run_length * divide_up(g.run_length, vectors_ * lanes)),
        segments_(workspace.take<Segment>(count_)) {}

  void cut_segments(const ConvGeometry& g, bool into_image) const {
    Segment* segment = segments_;
    for (int run = 0; run < g.filter_size; run += g.run_length)
      for (int tap = run; tap < run + g.run_length; tap += vectors_ * lanes) {
        const int length = std::min(vectors_ * lanes, run + g.run_length - tap);
        *segment++ =
            into_image ? Segment{tap, g.taps[tap], length} : Segment{g.taps[tap], tap, length};
      }
  }

  Range all_segments() const { return {0, count_}; }
  int segment_floats() const { return vectors_ * lanes; }

  void add(const Term* first, const Term* end, Range segments, const float* source,
           float* target) const {
    static constexpr auto adders =
        make_adders(std::make_index_sequence<std::size_t{max_segments} * max_segment_vectors>{});
    if (first == end) return;
    for (int s = segments.first; s < segments.end; s += max_segments)
      adders[(std::min(max_segments, segments.end - s) - 1) * max_segment_vectors + vectors_ - 1](
          first, end, segments_ + s, source, target);
  }

 private:
  int vectors_;  // in a segment
  int count_;
  Segment* segments_;
};

constexpr int channels_per_scan = 64;

/// Calls visit(i) for each values[i] that is not zero, of at most channels_per_scan.
void for_each_nonzero(const float* values, int count, const auto& visit) {
  std::uint64_t bits = 0;
  for (int i = 0; i < count; i += lanes)
    bits |= std::uint64_t{nonzero_lanes(load(values + i))} << i;
  for (bits &= ~std::uint64_t{0} >> (64 - count); bits != 0; bits &= bits - 1)
    visit(__builtin_ctzll(bits));
}

/// How many floats the loops below assume will stay in L1.
constexpr int cached_floats = 8192;

class SparseGradInput {
 public:
  SparseGradInput(const Problem& problem, int threads, Workspace& workspace)
      : g(problem, threads, workspace),
        adder(g, workspace),
        lists(workspace.take_slots<Term>(threads, std::size_t{round_pixels} * (g.y.c + list_gap))) {
  }

  void run(const Call& call) const {
    g.fill_tables();
    adder.cut_segments(g, true);
    call.pool.for_each(g.chunks, [&](int chunk, int thread) {
      float* dx = g.begin_gradient(output(call), chunk, thread);
      const int windows = g.windows(chunk).size();
      const int rounds = divide_up(windows, round_pixels / g.pool.area());
      for (int round = 0; round < rounds; ++round)
        add_round(call, chunk, part_of(windows, round, rounds), lists[thread], dx);
      g.end_gradient(output(call), chunk, thread);
    });
  }

 private:
  static constexpr int round_pixels = 128;
  static constexpr int list_gap = 8;  // or the lists would share sets of the cache

  /// Lists, for each pixel, the channels in which it was its window's maximum. Then each L1-sized
  /// segment of the filters is applied to all those pixels before the next segment.
  void add_round(const Call& call, int chunk, Range windows, Term* terms, float* dx) const {
    const int channels = g.y.c;
    const int filter_size = g.filter_size;
    const int area = g.pool.area();
    const int pixels = windows.size() * area;
    const auto list = [=](int pixel) { return terms + pixel * (channels + list_gap); };
    Term* ends[round_pixels];
    for (int i = 0; i < pixels; ++i) ends[i] = list(i);
    const int start = (g.windows(chunk).first + windows.first) * channels;
    for (int window = 0; window < windows.size(); ++window) {
      const float* dy = input(call, 0) + start + window * channels;
      const float* argmax = input(call, 2) + start + window * channels;
      for (int first = 0; first < channels; first += channels_per_scan)
        for_each_nonzero(dy + first, std::min(channels_per_scan, channels - first), [&](int i) {
          const int c = first + i;
          *ends[window * area + static_cast<int>(argmax[c])]++ = {c * filter_size, dy[c]};
        });
    }
    int terms_listed = 0;
    for (int i = 0; i < pixels; ++i) terms_listed += static_cast<int>(ends[i] - list(i));
    const int segments = adder.all_segments().end;
    // With few terms, going through a list again costs more than the cache misses that it saves.
    const bool long_lists = terms_listed >= 8 * pixels;
    const int together =
        long_lists ? std::max(1, cached_floats / (channels * adder.segment_floats())) : segments;
    for (int s = 0; s < segments; s += together)
      for (int i = 0; i < pixels; ++i)
        adder.add(list(i), ends[i], {s, std::min(s + together, segments)}, input(call, 1),
                  dx + g.pixels[windows.first * area + i]);
  }

  ConvGeometry g;
  PatchAdder adder;
  Slots<Term> lists;
};

class SparseGradWeight {
 public:
  SparseGradWeight(const Problem& problem, int threads, Workspace& workspace)
      : g(problem, threads, workspace),
        adder(g, workspace),
        shares(problem, g, threads, workspace),
        lists(workspace.take_slots<Term>(threads, std::size_t{channels_per_scan} * list_size)) {}

  void run(const Call& call) const {
    g.fill_tables();
    adder.cut_segments(g, false);
    call.pool.for_each(shares.tasks(), [&](int task, int thread) { sum(call, task, thread); });
    for_ranges(call.pool, g.y.c, g.filter_size * shares.batch_parts, [&](Range channels) {
      shares.add_up({channels.first * g.filter_size, channels.end * g.filter_size}, output(call));
    });
  }

 private:
  // Windows in one round of lists. Not a power of two, or the lists would share sets of the cache.
  static constexpr int list_size = 136;

  void sum(const Call& call, int task, int thread) const {
    const Range chunks = shares.chunks(g, task);
    const Range channels = panel_columns(g.y.c, shares.panels(g, task));
    float* const dw = shares.sums[shares.batch_part(task)];
    clear(dw + channels.first * g.filter_size, channels.size() * g.filter_size);
    for (int chunk = chunks.first; chunk < chunks.end; ++chunk) {
      const float* x = g.read_chunk(input(call, 1), chunk, thread);
      const int windows = g.windows(chunk).size();
      const int window_floats = divide_up(g.padded.size(), g.y.h * g.y.w);
      const int rounds =
          divide_up(windows, std::clamp(cached_floats / window_floats, 32, list_size));
      for (int round = 0; round < rounds; ++round)
        for (int c = channels.first; c < channels.end; c += channels_per_scan)
          add_round(call, chunk, part_of(windows, round, rounds),
                    {c, std::min(c + channels_per_scan, channels.end)}, lists[thread], x, dw);
    }
  }

  /// Lists, for each channel, the pixels that were their windows' maxima.
  void add_round(const Call& call, int chunk, Range windows, Range channels, Term* terms,
                 const float* x, float* dw) const {
    Term* ends[channels_per_scan];
    for (int i = 0; i < channels_per_scan; ++i) ends[i] = terms + i * list_size;
    const int first_window = g.windows(chunk).first;
    for (int window = windows.first; window < windows.end; ++window) {
      const int start = (first_window + window) * g.y.c + channels.first;
      const float* dy = input(call, 0) + start;
      const float* argmax = input(call, 2) + start;
      const int* pixels = g.pixels + window * g.pool.area();
      for_each_nonzero(dy, channels.size(), [&](int i) {
        *ends[i]++ = {pixels[static_cast<int>(argmax[i])], dy[i]};
      });
    }
    for (int i = 0; i < channels.size(); ++i)
      adder.add(terms + i * list_size, ends[i], adder.all_segments(), x,
                dw + (channels.first + i) * g.filter_size);
  }

  ConvGeometry g;
  PatchAdder adder;
  WeightGradientShares shares;
  Slots<Term> lists;
};

/// With short runs, as in a first layer, vectors are partly empty and the dense kernel is as fast.
bool sparse_pays(const Offers& offers) {
  Workspace unused;
  const ConvGeometry g(offers.problem, offers.pool.threads(), unused);
  return g.pool.area() > 1 && g.conv.groups == 1 && g.run_length >= lanes &&
         g.filter_size >= 4 * lanes;
}

}  // namespace

void offer_sparse_grad_input(Offers& offers) {
  if (sparse_pays(offers)) offer_with_workspace<SparseGradInput>(offers, "sparse");
}
void offer_sparse_grad_weight(Offers& offers) {
  if (sparse_pays(offers)) offer_with_workspace<SparseGradWeight>(offers, "sparse");
}

}  // namespace convlet::cpu::CONVLET_ISA
