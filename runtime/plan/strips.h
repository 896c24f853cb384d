// Cutting a step into strips: a few samples, or some lines of one sample. Either is a tensor of its
// own, since a sample's lines lie one after another, so a strip needs no special kernel.
#pragma once

#include "runtime/plan/interval.h"
#include "runtime/plan/problem.h"

namespace convlet {

/// A batch in groups of samples. If there are several bands of lines, each group is one sample.
struct Strips {
  int batch = 1;
  int groups = 1;
  int bands = 1;
  int least_height = 1;  // tensors of other heights are cut in proportion
  int line_unit = 1;     // at that height, bands begin at multiples of this

  int count() const { return groups * bands; }
  Interval samples(int strip) const { return Interval::part(batch, strip / bands, groups); }
  Interval lines(int strip, int height) const;
  /// The total number of lines in the strips before this one.
  int lines_before(int strip, int height) const {
    return samples(strip).first * height + lines(strip, height).first;
  }
};

bool can_cut_samples(const Problem& problem);
bool can_cut_lines(const Problem& problem);
/// Whether its outputs are sums or means over the batch, of which a strip gives only a part.
bool reduces(const Problem& problem);
/// False for weights and the like, which every strip reads whole.
bool is_cut(const Problem& problem, std::size_t input);

/// The tensor whose lines define a strip of this problem: the output, or for a reduction the first
/// input.
inline const TensorType& worked_on(const Problem& problem) {
  return reduces(problem) ? problem.inputs[0] : problem.outputs[0];
}
/// The lines of an input that are needed to compute `lines`. Under a window, neighbouring strips
/// overlap.
Interval lines_read(const Problem& problem, std::size_t input, Interval lines);
/// Shrinks the problem to one strip. False if a strip cannot begin or end at those lines.
bool narrow(Problem& problem, int samples, Interval lines);

}  // namespace convlet
