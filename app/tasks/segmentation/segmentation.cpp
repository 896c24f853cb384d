#include "app/tasks/segmentation/segmentation.h"

#include <algorithm>
#include <numeric>

#include "app/tasks/segmentation/metrics.h"
#include "app/tasks/target_columns.h"
#include "app/tasks/temperature_scaling.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// The samples are crops.
class MaskTargets final : public Targets {
 public:
  MaskTargets(const ModelState& model, const Dataset::Impl& data, const Selection& training,
              const LossOptions& options)
      : weights_(model.targets.names.size(), 1) {
    const TargetColumns checked(model, data);  // fails unless the data has the model's classes
    if (options.label_smoothing > 0) model.refuse_if_per_pixel(option("label_smoothing").text());
    if (!options.balance_classes || training.size() == 0) return;
    weights_ = class_shares(training);
    for (double& weight : weights_) weight = weight > 0 ? 1 / weight : 0;
  }

  BatchTargets of(const Selection& crops, int first, int count) const override {
    std::vector<std::int32_t> labels;
    labels.reserve(std::size_t{1} * count * image_type(crops.from->masks.shape_of(0)).size());
    for (int i = first; i < first + count; ++i) {
      const Pixels mask = crops.from->masks[crops.indices[i]].pixels;
      labels.insert(labels.end(), mask.begin(), mask.end());
    }
    for (std::int32_t& label : labels) label = label == ignored_pixel ? -1 : label;
    return pixel_targets(std::move(labels), count, weights_);
  }

  /// The loss and the score are divided by the mean number of labelled pixels in a crop, so that
  /// their means over the crops are means over the pixels.
  SampleScore score(std::span<const float> probabilities, const Selection& crops,
                    int position) const override {
    const Pixels mask = crops.from->masks[crops.indices[position]].pixels;
    const std::vector<double> shares = class_shares(crops);
    const double counted = std::accumulate(shares.begin(), shares.end(), 0.0) * mask.size();
    SampleScore sum{.weight = 0};
    for (std::size_t i = 0; i < mask.size(); ++i) {
      if (mask[i] == ignored_pixel) continue;
      const std::span p = probabilities.subspan(i * weights_.size(), weights_.size());
      const double loss = -log_probability(p[mask[i]]);
      sum.loss += loss / counted;
      sum.score += std::ranges::max_element(p) - p.begin() == mask[i] ? 1 / counted : 0;
      sum.training_loss += weights_[mask[i]] * loss;
      sum.weight += weights_[mask[i]];
    }
    return sum;
  }

  double chance(const Selection& samples) const override {
    const std::vector<double> shares = class_shares(samples);
    return std::ranges::max(shares) / std::accumulate(shares.begin(), shares.end(), 1e-12);
  }

 private:
  std::vector<double> weights_;
};

}  // namespace

std::vector<double> class_shares(const Selection& samples) {
  std::vector<double> shares(samples.size() > 0 ? samples.values(0).size() : 0);
  for (int i = 0; i < samples.size(); ++i)
    for (auto sum = shares.begin(); const float share : samples.values(i))
      *sum++ += double{share} / samples.size();
  return shares;
}

const Task& segmentation_task() {
  static const Task task{
      .kind = ObjectiveKind::segmentation,
      .format = {.is_class_index = false, .names_are_classes = true, .is_mask = true},
      .defaults = {.image_model = "unet", .scratch_network = unet_for},
      .make_objective = construct<PixelObjective>,
      .make_targets = construct<MaskTargets>,
      .make_cropper = make_cropper,
      .make_assessor = construct<MaskAssessor>,
      .inference = segmentation_inference,
      .calibration = segmentation_calibration,
      .training = segmentation_training,
      .report = segmentation_report,
      .files = segmentation_files,
      .results = segmentation_results()};
  return task;
}

}  // namespace convlet
