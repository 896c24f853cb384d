// What a network is trained for. An objective owns the loss, the link from the last layer's outputs
// to predictions, and the figures that training reports. Nothing else in training knows of classes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "app/samples/selection.h"
#include "model/objective.h"

namespace convlet {

struct LossOptions {
  bool balance_classes = false;
  double label_smoothing = 0;
};

/// As a Loss gives them for one sample.
struct SampleScore {
  double loss = 0;
  double right = 0;
  /// With the run's class weights and label smoothing, the loss is Σ own_loss / Σ weight.
  double own_loss = 0;
  double weight = 1;
};

/// One data set's targets, as an objective reads them.
class Targets {
 public:
  virtual ~Targets() = default;

  virtual BatchTargets of(const Selection& samples, int first, int count) const = 0;
  virtual SampleScore score(std::span<const float> prediction, const Selection& samples,
                            int position) const = 0;
  /// The mean of SampleScore::right that the best constant answer gets.
  virtual double chance(const Selection& samples) const = 0;
};

/// The core's objective, with the way to read a data set's targets for it.
class Task : public Objective {
 public:
  virtual ObjectiveKind kind() const = 0;
  /// Fails if the data has none that suit. `training` is what the loss will see.
  virtual std::unique_ptr<Targets> targets(const Dataset::Impl& data, const Selection& training,
                                           const LossOptions& options) const = 0;
};

}  // namespace convlet
