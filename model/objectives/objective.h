// What a network is trained for. An objective owns the loss, the link from the last layer's outputs
// to predictions, and the figures that training reports. Nothing else in training knows of classes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/selection.h"
#include "layers/losses/loss.h"
#include "layers/network.h"

namespace convlet {

struct LossOptions {
  bool balance_classes = false;
  double label_smoothing = 0;
};

/// What goes into Region::targets and Region::labels. There may be no labels.
struct BatchTargets {
  std::vector<float> rows;
  std::vector<std::int32_t> labels{};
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

class Objective {
 public:
  virtual ~Objective() = default;

  virtual ObjectiveKind kind() const = 0;
  /// How many values the network ends with for each sample, and a prediction has.
  virtual int outputs() const = 0;
  virtual const Loss& loss() const = 0;
  virtual Value link(Graph& graph, const Value& outputs) const = 0;
  /// Fails if the data has none that suit. `training` is what the loss will see.
  virtual std::unique_ptr<Targets> targets(const Dataset::Impl& data, const Selection& training,
                                           const LossOptions& options) const = 0;

  /// Outside training, ends the graph with the predictions, in Region::results.
  /// In training, ends it with the mean loss and its gradients, and adds the sums of the samples'
  /// scores to the two numbers in Region::results. The mean is over `whole_batch` samples, of which
  /// the network may take only some. Without `rewrite`, the graph stays as the layers wrote it.
  void finish(Network& network, int whole_batch, bool rewrite = true) const;
};

}  // namespace convlet
