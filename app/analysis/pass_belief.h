// The heart of BatchBALD (Kirsch et al., 2019). Each pass is a network that might be the true one,
// and a label is informative if it tells them apart. The joint information of a batch is a sum: of
// each sample's information, given the labels that those before it may turn out to have.
#pragma once

#include <span>
#include <vector>

#include "convlet/dataset.h"
#include "runtime/graph/random.h"

namespace convlet {

/// What is believed of the passes after some labels, for each outcome that those labels may have.
/// The outcomes are all kept while they are few, and are sampled after that.
///
/// A sample is given as a row for each pass: its probabilities, or its means and noises.
class PassBelief {
 public:
  static constexpr std::size_t most_outcomes = 1000;

  PassBelief(ObjectiveKind objective, std::size_t passes, std::uint64_t seed);

  /// The mutual information between the sample's label and the pass, in nats. Several labels or
  /// targets add up as if they were apart, and a number counts as Gaussian.
  double information(std::span<const float> sample) const;
  /// Takes in every label that the sample may have.
  void observe(std::span<const float> sample);
  /// What is still to be learnt of which pass is the true one, in nats.
  double entropy() const;

 private:
  /// For each outcome, the mean of value(pass) as that outcome weighs the passes.
  void expect(const auto& value, std::span<float> means) const;
  /// Each outcome branches into `answers`, of which pass t gives one the chance(answer, t).
  void branch(std::size_t answers, const auto& chance);
  /// Each outcome goes on with one number, drawn as it believes.
  void draw_number(std::span<const float> sample, std::size_t target);
  /// `weight(outcome, pass)` need not add up to 1.
  void replace(std::vector<double> chances, const auto& weight);
  float weight(std::size_t outcome, std::size_t pass) const {
    return weights_[pass * chances_.size() + outcome];
  }

  ObjectiveKind objective_;
  std::size_t passes_;
  RandomStream random_;
  std::vector<double> chances_{1};  // of each outcome
  std::vector<float> weights_;      // for each pass, its probability in each outcome
};

}  // namespace convlet
