#include "convlet/train.h"

#include "data/inputs.h"
#include "runtime/system/fail.h"
#include "training/run.h"

namespace convlet {
namespace {

void check_can_train(const Model& model, const Dataset& data, const TrainOptions& options) {
  const std::string& name = data.impl().name;
  check_shape(name, data.shape(), model.shape());
  if (options.epochs.value_or(0) < 0) fail("the number of epochs cannot be {}", *options.epochs);
  if (!(options.validation_split >= 0 && options.validation_split < 1))
    fail("the validation split is a share from 0 to below 1, not {}", options.validation_split);
  if (options.epochs == 0) return;
  if (data.size(Split::train) == 0)
    fail("{} has no training images; add the files whose names begin with 'train'", name);
  if (options.batch_size == 1 && model.impl().outline.needs_two_samples)
    fail(
        "a batchnorm of this model gets one value from each image, and one value has no variance; "
        "use a batch size of at least 2");
}

}  // namespace

TrainResult train(Model& model, const Dataset& data, const TrainOptions& options) {
  check_can_train(model, data, options);
  OpenDevice open = open_device(options.device);
  Run run(model.impl(), data.impl(), options, open);
  if (options.on_start) options.on_start(run.start(open.info));

  TrainResult result{open.info, {}, {}};
  for (int epoch = 1; epoch <= run.epochs(); ++epoch) {
    result.epochs.push_back(run.run_epoch(epoch));
    if (epoch == 1)
      model.impl().hold_out = {data.size(Split::validation) > 0 ? 0 : options.validation_split,
                               options.seed, checksum(data.impl()[Split::train].images)};
    if (options.on_epoch) options.on_epoch(result.epochs.back());
  }
  result.test = run.test();
  return result;
}

}  // namespace convlet
