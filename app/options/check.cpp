#include "app/options/check.h"

#include "app/options/table.h"
#include "app/samples/augment.h"
#include "runtime/system/fail.h"

namespace convlet {

void check_options(TrainOptions options) {
  options_of(options).check();
  if (options.augmentation) check(*options.augmentation);
  if (options.momentum > 0 && options.optimizer != Optimizer::sgd)
    fail(ErrorKind::option, "{} is for SGD; add {}, or leave it out", option("momentum"),
         option("optimizer", "sgd"));
  if (options.folds == 1)
    fail(ErrorKind::option, "cross-validation needs at least 2 folds; raise {}", option("folds"));
  if (options.folds > 0 && (options.early_stopping > 0 || options.epochs == 0))
    fail(ErrorKind::option, "{} trains on every sample for all the epochs; leave out {}",
         option("folds"), options.epochs == 0 ? option("epochs", 0) : option("early_stopping"));
  if (options.checkpoint.resume && options.checkpoint.path.empty())
    fail(ErrorKind::option, "with {} there is nothing for {} to resume from; leave out the first",
         option("checkpoint", false), option("resume", true));
}

void check_options(const SetupOptions& options) {
  check_options(options.training);
  if (options.pretrained && !options.creating.weights.empty())
    fail(ErrorKind::option, "{} and {} both give the weights; leave one out",
         option("pretrained", true), option("weights"));
}

}  // namespace convlet
