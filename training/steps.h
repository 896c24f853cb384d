// The graphs of a training run. A batch that is too large runs in pieces, whose gradients are added
// up before the one update. Each piece's loss is already a share of the whole batch's mean.
#pragma once

#include "training/batches.h"
#include "training/model_impl.h"
#include "training/recipe.h"

namespace convlet {

struct TrainingSizes {
  int batch_size = 0;
  int training = 0;
  int validation = 0;
  int test = 0;
  int stored = 0;  // the images that the training ones are picked from
  bool from_features = false;
};

/// It keeps a reference to the recipe.
Workload training_workload(const Model::Impl& model, const Recipe& recipe, TrainingSizes sizes,
                           bool split_batchnorm);

}  // namespace convlet
