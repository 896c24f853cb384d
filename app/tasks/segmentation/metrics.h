// The metrics of segmentation. They pool the pixels of all the images, as scikit-learn's do when it
// is given the flattened masks.
#pragma once

#include <array>
#include <vector>

#include "app/tasks/assessor.h"
#include "app/tasks/segmentation/tiles.h"

namespace convlet {

/// Sums over the pixels of one image that are not ignored.
struct MaskScores {
  struct Counts {
    double labelled = 0;
    double predicted = 0;
    double right = 0;

    double iou() const { return right / (labelled + predicted - right); }
    double dice() const { return 2 * right / (labelled + predicted); }
  };

  /// `images` is how many there are in all, and `pixels` how many this one has.
  MaskScores(int class_count, std::size_t pixels, int images);
  void add(const Tile& tile, const Picture& truth);
  /// Over the classes that are labelled or predicted. NaN if there are none.
  double mean_iou() const;

  std::vector<Counts> classes;
  double loss = 0;
  std::array<ReliabilityBin, 15> reliability{};  // sums, and not yet means
  /// The wrong and the right pixels at each level of entropy.
  std::array<std::array<std::uint32_t, 256>, 2> entropies{};

  // Evenly spread pixels, for fitting a temperature. There are about 100,000 in all the images.
  std::size_t sample_step;
  std::vector<float> sample_probabilities;
  std::vector<int> sample_labels;
};

class MaskAssessor final : public Assessor {
 public:
  MaskAssessor(const Answers& /*answers*/, const AssessOptions& /*options*/) {}

  Assessment finish() override;
  std::vector<Statistic> headline(SampleWeights weights) const override;

 private:
  std::vector<MaskScores::Counts> counts(SampleWeights weights) const;
};

}  // namespace convlet
