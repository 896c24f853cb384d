#pragma once

#include <vector>

namespace convlet {

/// What the passes of MC dropout say about one sample. Entropies are in nats.
struct ClassUncertainty {
  int class_index = 0;                 ///< the most probable class
  std::vector<float> probabilities{};  ///< the mean over the passes
  double confidence = 0;               ///< the mean probability of that class
  double standard_deviation = 0;       ///< of that probability over the passes
  double entropy = 0;                  ///< of the mean probabilities
  double mutual_information = 0;       ///< entropy − the mean entropy of a pass (BALD)
  double variation_ratio = 0;          ///< the share of passes that differ from the commonest vote
};

}  // namespace convlet
