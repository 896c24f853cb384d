#include "app/tasks/segmentation/metrics.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace convlet {
namespace {

using Counts = MaskScores::Counts;

double mean_over_classes(const std::vector<Counts>& classes, double (Counts::*metric)() const) {
  double sum = 0, present = 0;
  for (const Counts& one : classes)
    if (one.labelled + one.predicted > 0) sum += (one.*metric)(), ++present;
  return sum / present;
}

/// The probability that a wrong pixel is at a higher level than a right one. A tie counts half.
double auroc(const std::array<std::array<double, 256>, 2>& levels) {
  const auto& [wrong, right] = levels;
  double pairs = 0, all_wrong = 0, right_below = 0;
  for (std::size_t level = 0; level < wrong.size(); ++level) {
    pairs += wrong.at(level) * (right_below + right.at(level) / 2);
    all_wrong += wrong.at(level);
    right_below += right.at(level);
  }
  return pairs / all_wrong / right_below;
}

}  // namespace

// The step is odd, so that it does not keep to a few columns of an image of even width.
MaskScores::MaskScores(int class_count, std::size_t pixels, int images)
    : classes(class_count), sample_step(pixels / (100'000 / images + 16) | 1U) {}

void MaskScores::add(const Tile& tile, const Picture& truth) {
  const float most_entropy = std::log(static_cast<float>(classes.size()));
  tile.for_each_pixel(truth.shape.width, [&](std::size_t i, std::size_t in_image) {
    const int label = truth.pixels[in_image], predicted = tile.classes[i];
    if (label == ignored_pixel) return;
    const int right = label == predicted ? 1 : 0;
    const std::span p = std::span(tile.probabilities).subspan(i * classes.size(), classes.size());
    ++classes[label].labelled;
    ++classes[predicted].predicted;
    classes[label].right += right;
    loss -= std::log(std::max(p[label], FLT_MIN));
    const int bins = static_cast<int>(reliability.size());
    ReliabilityBin& bin =
        reliability.at(std::clamp(static_cast<int>(p[predicted] * bins), 0, bins - 1));
    bin = {bin.images + 1, bin.confidence + p[predicted], bin.accuracy + right};
    // The square root keeps apart the low entropies, which most pixels have.
    ++entropies.at(right).at(byte_of(std::sqrt(tile.entropy[i] / most_entropy)));
    if (in_image % sample_step != sample_step / 2) return;
    sample_probabilities.insert(sample_probabilities.end(), p.begin(), p.end());
    sample_labels.push_back(label);
  });
}

double MaskScores::mean_iou() const { return mean_over_classes(classes, &Counts::iou); }

std::vector<Counts> MaskAssessor::counts(SampleWeights weights) const {
  std::vector<Counts> sums(predictions_.at(0).mask.areas.size());
  for (auto weight = weights.begin(); const Prediction& image : predictions_) {
    for (auto sum = sums.begin(); const Counts& own : image.mask.scores->classes) {
      sum->labelled += *weight * own.labelled;
      sum->predicted += *weight * own.predicted;
      sum++->right += *weight * own.right;
    }
    ++weight;
  }
  return sums;
}

std::vector<Statistic> MaskAssessor::headline(SampleWeights weights) const {
  const std::vector<Counts> classes = counts(weights);
  double right = 0, pixels = 0;
  for (const Counts& one : classes) right += one.right, pixels += one.labelled;
  // An image's pixels are not independent trials, so the intervals rest on the bootstrap alone.
  Statistic accuracy = Statistic::share("pixel_accuracy", "pixel accuracy", right, pixels);
  accuracy.trials = 0;
  return {Statistic::score("mean_iou", "mean IoU", mean_over_classes(classes, &Counts::iou)),
          Statistic::score("dice", "Dice", mean_over_classes(classes, &Counts::dice)), accuracy};
}

Assessment MaskAssessor::finish() {
  Assessment result = with_headline();
  result.accuracy = result.value_of("pixel_accuracy");
  SegmentationMetrics& all = result.segmentation.emplace();
  double pixels = 0;
  for (const Counts& one : counts(std::vector(predictions_.size(), 1))) {
    all.classes.push_back({static_cast<std::size_t>(one.labelled), one.iou(), one.dice(),
                           one.right / one.predicted, one.right / one.labelled});
    pixels += one.labelled;
  }

  std::array<std::array<double, 256>, 2> entropies{};
  for (const Prediction& image : predictions_) {
    const MaskScores& own = *image.mask.scores;
    result.nll += own.loss / pixels;
    result.reliability.resize(own.reliability.size());
    for (auto sum = result.reliability.begin(); const ReliabilityBin& bin : own.reliability) {
      *sum = {sum->images + bin.images, sum->confidence + bin.confidence,
              sum->accuracy + bin.accuracy};
      ++sum;
    }
    for (const int right : {0, 1})
      std::ranges::transform(entropies.at(right), own.entropies.at(right),
                             entropies.at(right).begin(), std::plus{});
  }
  for (ReliabilityBin& bin : result.reliability) {
    result.ece += std::abs(bin.confidence - bin.accuracy) / pixels;
    if (bin.images > 0) bin = {bin.images, bin.confidence / bin.images, bin.accuracy / bin.images};
  }
  result.brier = result.aurc = NAN;
  all.error_auroc = auroc(entropies);
  return result;
}

}  // namespace convlet
