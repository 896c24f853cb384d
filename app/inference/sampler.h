#pragma once

#include <string>
#include <vector>

#include "app/inference/batch_choice.h"
#include "app/model/model_state.h"
#include "convlet/predict.h"
#include "model/runner.h"

namespace convlet {

/// A model, and then those of PredictOptions::ensemble.
using Ensemble = std::vector<const ModelState*>;

/// Calls options.on_warning, unless the message is empty.
void warn(const PredictOptions& options, const std::string& message);

/// Turns images into predictions: the passes of a model and its ensemble, then its calibration.
class Sampler {
 public:
  /// Checks the options, and warns of anything that makes the results unreliable.
  Sampler(const Ensemble& models, PredictOptions options);
  /// A sampler that uses only the first member of an ensemble.
  static Sampler of_first(const ModelState& model, PredictOptions options);

  /// Accumulates one result from any number of feeds.
  class Job {
   public:
    /// Without a sink, the predictions are kept in the result. With `is_output`, the options that
    /// select samples or save masks apply.
    Job(Sampler& sampler, int mc_samples, bool keep_samples, PredictionSink sink,
        bool is_output = false);

    /// With MC dropout, also predicts each image with dropout off, in the same run.
    void add_single_pass(PredictionSink sink) { single_pass_sink_ = std::move(sink); }
    /// Also gets each prediction that a calibration applies to, as it is before that.
    void add_uncalibrated(PredictionSink sink) { uncalibrated_sink_ = std::move(sink); }
    /// `names` are the predictions' inputs, if there are any. `look` sees each prediction first,
    /// with its place in the feed. `truth` is Answers::values, for the log-likelihood.
    void add(const SampleFeed& feed, std::span<std::string> names = {},
             const std::function<void(Prediction&, int)>& look = {},
             std::span<const float> truth = {});
    PredictResult finish();
    /// Says how the inputs are unlike the calibration data. Empty if they are not.
    std::string shift_warning() const;

   private:
    using Block = std::pair<PredictResult, PredictResult>;  // the second is the single pass

    bool needs_samples() const { return keeps_samples_ || (choice_ && choice_->needs_samples()); }
    void apply_fits(int mc_samples, Prediction& prediction) const;
    void check_room_for_samples(std::size_t images) const;
    Block run_block(const Feed& block, std::size_t first_image, std::span<const float> truth);
    Block run_image(const SampleFeed& feed, int image);

    Sampler& sampler_;
    bool keeps_samples_;
    bool is_output_;
    std::unique_ptr<ImagePredictor> image_predictor_;  // for a task with masks
    PredictionSink sink_;
    PredictionSink single_pass_sink_;
    PredictionSink uncalibrated_sink_;
    PredictResult result_;
    std::optional<BatchChoice> choice_;
    std::optional<ShiftCheck> shift_;
    std::size_t count_ = 0;
    std::vector<float> deviations_;  // of each image, with several passes of MC dropout
    std::vector<Tensor> samples_;    // of each block
  };

  /// Starts a job with the sampler's options.
  Job start(PredictionSink sink = {});
  /// The job's result. Warns if its passes were too few, or its inputs have shifted.
  PredictResult finish(Job& job) const;
  PredictResult predict(const SampleFeed& feed, PredictionSink sink = {},
                        std::span<const float> truth = {});
  /// With another number of passes, and no warnings.
  PredictResult run(const SampleFeed& feed, int mc_samples, bool keep_samples = false,
                    PredictionSink sink = {}, std::span<const float> truth = {});

  const ModelState& model() const { return *members_[0]; }
  const Ensemble& ensemble() const { return members_; }
  std::size_t members() const { return members_.size(); }
  const PredictOptions& options() const { return options_; }
  /// The number in the options, or else the model's default.
  int mc_samples() const { return options_.mc_samples.value_or(0); }
  Runner& runner() { return runner_; }
  const DeviceInfo& device() const { return runner_.device(); }
  Sampling sampling(int mc_samples) const;
  /// Null if no calibration applies to this number of passes.
  const Calibration* calibration_for(int mc_samples) const;
  /// For this sampler's predictions, once they have been through `applied`, which may be null.
  std::unique_ptr<Assessor> make_assessor(const Answers& answers, const Calibration* applied) const;
  bool has_dropout() const;

 private:
  PredictOptions options_;
  Ensemble members_;
  std::optional<Calibration> calibration_;
  Runner runner_;
};

}  // namespace convlet
