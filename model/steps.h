// The graphs of a training run. A batch that is too large runs in micro-batches, whose gradients
// are added up before the one update. Each micro-batch's loss is already a share of the whole
// batch's mean.
#pragma once

#include "model/batches.h"
#include "model/exchange.h"
#include "model/network_state.h"
#include "model/optimizer.h"

namespace convlet {

struct TrainingSizes {
  int batch_size = 0;
  std::set<int> batches{};  // the batch sizes that occur in training
  int validation = 0;
  int test = 0;
  int stored = 0;  // the number of images to keep on a GPU, if they fit
  bool from_features = false;
  DType pixels = DType::u8;
  const ProcessGroup* processes = nullptr;  // this rank runs only its share of each batch
  std::set<int> summarized{};               // the counts of images whose last features are wanted
};

/// It keeps a reference to the update rule.
Workload training_workload(const NetworkState& model,

                           const UpdateRule& recipe, const TrainingSizes& sizes,
                           bool split_batchnorm);

/// One batch of `size`, forward, backward and update. write_images(first, count) puts a micro-batch
/// of it in place. With an exchange, the other ranks do their shares of the batch. Without
/// `updates`, only batch norm's statistics change.
void train_step(Engine& engine, StepState state, int size, const BatchTargets& targets,
                const std::function<void(int, int)>& write_images, Exchange* exchange = nullptr,
                bool updates = true);

}  // namespace convlet
