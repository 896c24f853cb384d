// What a network is trained for: its loss, and the link from its outputs to predictions.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "convlet/core/network.h"
#include "layers/losses/loss.h"

namespace convlet {

/// What goes into Region::targets and Region::labels. Each sample has a row, and no label,
/// one, or one for each pixel.
struct BatchTargets {
  std::vector<float> rows;
  std::vector<std::int32_t> labels{};
};

class Objective {
 public:
  virtual ~Objective() = default;

  /// How many values the network ends with for each sample, or if is_per_pixel() for each of its
  /// pixels. A prediction has as many.
  virtual int outputs() const = 0;
  virtual bool is_per_pixel() const { return false; }
  /// What those values are, for messages.
  virtual const char* outputs_are() const { return "classes"; }
  /// Whether a prediction is one distribution over the outputs, so that op::Tally can sum passes.
  virtual bool ends_with_softmax() const { return false; }
  virtual const Loss& loss() const = 0;
  virtual Value link(Graph& graph, const Value& outputs) const = 0;

  /// Outside training, ends the graph with the predictions, in Region::results.
  /// In training, ends it with the mean loss and its gradients, and adds the sums of the samples'
  /// scores to the two numbers in Region::results. The mean is over `whole_batch` samples, of which
  /// the network may take only some. Without `rewrite`, the graph stays as the layers wrote it.
  void finish(Network& network, int whole_batch, bool rewrite = true) const;
};

/// One class for each sample: softmax and cross-entropy.
class SoftmaxObjective final : public Objective {
 public:
  explicit SoftmaxObjective(int classes) : classes_(classes) {}

  int outputs() const override { return classes_; }
  bool ends_with_softmax() const override { return true; }
  const Loss& loss() const override { return cross_entropy; }
  Value link(Graph& graph, const Value& logits) const override {
    return graph.emit(op::Softmax{}, {logits});
  }

 private:
  int classes_;
};

/// One class for each pixel: softmax and cross-entropy over the channels.
class PixelObjective final : public Objective {
 public:
  explicit PixelObjective(int classes) : classes_(classes) {}

  int outputs() const override { return classes_; }
  bool is_per_pixel() const override { return true; }
  const Loss& loss() const override { return pixel_cross_entropy; }
  Value link(Graph& graph, const Value& logits) const override {
    return graph.emit(op::Softmax{}, {logits});
  }

 private:
  int classes_;
};

/// What PyTorch's cross_entropy compares with, given its `weight` and `label_smoothing`.
BatchTargets class_targets(std::span<const std::int32_t> labels, std::span<const double> weights,
                           double smoothing = 0);

/// For a batch's masks, in which −1 is a pixel to ignore. The mean of the samples' losses is then
/// PyTorch's cross_entropy with `weight` and `ignore_index`, and the mean of their scores is the
/// share of the counted pixels that are classed right. If no pixel counts, both are 0.
BatchTargets pixel_targets(std::vector<std::int32_t> labels, int samples,
                           std::span<const double> class_weights);

}  // namespace convlet
