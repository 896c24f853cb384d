// A chain is a sequence of steps that the CPU runs on one strip of the batch before it starts the
// next strip. The values between those steps stay in one core's cache and get no place in the
// arena, and the threads synchronize once for the whole chain.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/plan.h"
#include "runtime/plan/strips.h"

namespace convlet {

struct Chain {
  /// A sum over the batch always has this many parts, so its order does not depend on the thread
  /// count.
  static constexpr int sum_parts = 16;
  static constexpr int most_steps = 32;

  /// Where a strip's share of a tensor lies: in the thread's scratch, or in the whole tensor.
  struct Operand {
    bool in_scratch = false;
    std::size_t offset = 0;
    std::size_t sample_bytes = 0;  // of the whole tensor
    std::size_t cold_bytes = 0;    // the bytes that this strip reads first, and so prefetches
  };
  /// An output that overlaps those of neighbouring strips is computed in scratch, and only the
  /// strip's own lines are copied out.
  struct Copy {
    std::size_t output;
    std::size_t from;
    Operand to;
    std::size_t bytes;
  };
  /// One step, for strips of one shape.
  struct Link {
    Kernel kernel;
    std::vector<Operand> inputs{};
    std::vector<Operand> outputs{};
    std::size_t workspace_offset = 0;  // in scratch
    std::vector<Copy> copies{};
  };

  Strips strips;
  /// One list of links for each shape of strip: for each band of lines, or else for the smaller and
  /// the larger groups of samples.
  std::vector<std::vector<Link>> variants{};
  std::vector<int> inner_values{};
  /// For each step, where its outputs lie among a part's sums.
  std::vector<std::size_t> sum_offsets{};
  std::size_t sum_bytes = 0;      // of each part
  std::size_t scratch_bytes = 0;  // of each thread

  int size() const { return static_cast<int>(sum_offsets.size()); }
  const std::vector<Link>& links(int strip) const {
    return variants[strips.bands > 1 ? strip % strips.bands
                                     : strips.samples(strip).size() - strips.batch / strips.groups];
  }
  /// The workspace holds the parts' sums, and then the threads' scratch.
  std::size_t scratch_offset(int thread) const {
    return sum_parts * sum_bytes + thread * scratch_bytes;
  }
  std::size_t workspace_bytes(int threads) const { return scratch_offset(threads); }
};

/// Some consecutive steps, and how their values flow.
class StepRun {
 public:
  /// `needed_until` has, for each value, the last step that reads it, or the number of steps if the
  /// value outlives the plan.
  StepRun(std::span<const Step> all, Interval which, std::span<const int> needed_until)
      : steps(all.subspan(which.first, which.size())), which(which), needed_until_(needed_until) {}

  /// The step among these that writes a value, or -1.
  int writer(int value) const;
  bool escapes(int value) const { return needed_until_[value] >= which.end; }
  /// The lines that each step works on for a strip: its own, and any that later steps read.
  std::vector<Interval> lines(const Strips& strips, int strip) const;

  std::span<const Step> steps;
  Interval which;

 private:
  std::span<const int> needed_until_;
};

/// Null if a step's kernel cannot take some strip.
std::shared_ptr<Chain> make_chain(const StepRun& run, const Strips& strips, Device& device);

/// Joins the steps of a CPU's plan into chains, where the cost model says that this is faster.
void form_chains(Plan& plan, std::span<const int> needed_until, Device& device,
                 const PlanOptions& options);

}  // namespace convlet
