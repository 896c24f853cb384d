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

/// Once the weights have changed, the images are no longer unseen and a calibration is void.
void note_new_training(Model::Impl& model, const Dataset& data, const TrainOptions& options) {
  const LabelledImages& images = data.impl()[Split::train];
  const double share = data.size(Split::validation) > 0 ? 0 : options.validation_split;
  model.hold_out = {share, options.seed, checksum(images.images)};
  model.trained_on.add(hold_out(images, share, options.seed).training);
  model.calibration.reset();
}

TrainResult run_epochs(Model::Impl& model, const Dataset& data, const TrainOptions& options) {
  OpenDevice open = open_device(options.device);
  Run run(model, data.impl(), options, open);
  if (options.on_start) options.on_start(run.start(open.info));

  TrainResult result{open.info, {}, {}};
  for (int epoch = 1; epoch <= run.epochs(); ++epoch) {
    const EpochResult& done = result.epochs.emplace_back(run.run_epoch(epoch));
    if (epoch == 1) note_new_training(model, data, options);
    model.history.push_back({{done.accuracy, done.loss}, done.validation});
    if (options.on_epoch) options.on_epoch(done);
  }
  result.test = run.test();
  return result;
}

}  // namespace

TrainResult train(Model& model, const Dataset& data, const TrainOptions& options) {
  check_can_train(model, data, options);
  TrainResult result = run_epochs(model.impl(), data, options);

  const bool validated = !result.epochs.empty() && result.epochs.back().validation;
  if (model.needs_mc_dropout() && (result.test || validated))
    result.mc_dropout =
        model.evaluate(data, {.mc_samples = 50,
                              .seed = options.seed,
                              .batch_size = options.batch_size,
                              .device = options.device,
                              .split = result.test ? Split::test : Split::validation});
  return result;
}

}  // namespace convlet
