#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "app/analysis/outcomes.h"
#include "app/model_file/model_file.h"
#include "app/tasks/fitting.h"
#include "app/tasks/regression/metrics.h"
#include "app/tasks/regression/noise.h"
#include "app/tasks/regression/regression.h"
#include "app/tasks/target_columns.h"
#include "app/training/folds.h"
#include "app/training/measure.h"
#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

TargetScale measured_scale(const ModelState& model, const Dataset::Impl& data,
                           const Selection& samples) {
  return TargetScale::of(TargetColumns(model, data).rows(samples), model.targets.names.size());
}

/// An imported network predicts in the targets' own units, in which it would train badly. If it
/// ends with a dense layer, this rescales that layer to predict standardized targets.
void move_to_standard_units(const TargetScale& scale, ModelState& model) {
  const Node& last = model.shape_graph.graph.nodes.back();
  if (!std::holds_alternative<op::Linear>(last.op) || last.inputs.size() < 3) return;
  const auto weights = std::span(model.shape_graph.weights).last(2);
  const std::size_t inputs = weights[0].type.c;
  for (std::size_t c = 0; c < scale.mean.size(); ++c) {
    const double factor = target_scale(model).deviation[c] / scale.deviation[c];
    for (float& weight : model.values.of(weights[0]).subspan(c * inputs, inputs))
      weight = static_cast<float>(weight * factor);
    float& bias = model.values.of(weights[1])[c];
    bias = static_cast<float>(bias * factor +
                              (target_scale(model).mean[c] - scale.mean[c]) / scale.deviation[c]);
  }
  set_target_scale(model, scale);
}

void warn_of_flat_targets(const Dataset::Impl& data, const ModelOptions& options) {
  const std::vector<float>& values = data[Split::train].values;
  const std::size_t count = data.target_width();
  for (std::size_t c = 0; c < count && !values.empty(); ++c) {
    float low = values[c], high = low;
    for (std::size_t i = c; i < values.size(); i += count)
      low = std::min(low, values[i]), high = std::max(high, values[i]);
    if (high - low <= 1e-5F * std::abs(high) && options.on_warning)
      options.on_warning(fmt::format(
          "'{}' in {} is about {:g} in every sample, and only seven digits are kept; if it varies "
          "beyond those, subtract an offset from it",
          printable(data.targets.names[c]), data.name, high));
  }
}

/// Each target's typical error / std, estimated from the median so that wrong targets hardly affect
/// it.
std::vector<double> usual_z_scores(const JudgedFold& fold) {
  constexpr double gaussian_median = 0.6745;
  std::vector<double> usual(fold.predictions[0].estimates.size());
  for (std::size_t c = 0; c < usual.size(); ++c) {
    const std::vector<double> scores = sorted_z_scores(fold.predictions, fold.answers.values, c);
    usual[c] = std::max(scores[scores.size() / 2] / gaussian_median, 1.0);
  }
  return usual;
}

struct NumberTraining final : TaskTraining {
  /// Weights that were trained on the same targets keep the scale that they were trained with.
  void on_create(ModelState& model, const ModelFile* file, const Dataset::Impl* data,
                 const ModelOptions& options) const override {
    const bool continues = file != nullptr && file->objective() == model.kind() &&
                           file->classes().names.size() == model.targets.names.size();
    if (continues) {
      file->read_task(model);
      model.fitted.task_state = Noise{.is_known = Noise::in(model.fitted).is_known};
    }
    if (data == nullptr || !(*data)[Split::train].has_answers()) return;
    const Selection training = labelled((*data)[Split::train]);
    if (!Noise::in(model.fitted).is_known)
      move_to_standard_units(measured_scale(model, *data, training), model);
    else if (!continues || file->classes().names != model.targets.names)
      fit_target_scale(model, *data, training);
    warn_of_flat_targets(*data, options);
  }

  void on_import(ModelState& model) const override { Noise::edit(model.fitted).is_known = false; }

  void fit_target_scale(ModelState& model, const Dataset::Impl& data,
                        const Selection& training) const override {
    set_target_scale(model, measured_scale(model, data, training));
  }

  std::vector<float> encode(const ModelState& model, std::vector<float> rows) const override {
    return target_scale(model).standardized(std::move(rows));
  }

  /// β-NLL treats its weights as constants, so its gradient is not that of any loss.
  void use_exact_gradient(ModelState& model) const override {
    set_target_scale(model, target_scale(model), gaussian_nll);
  }

  /// The NLL would be misleading here, since the noise is only fitted later.
  double search_loss(const Assessment& metrics) const override {
    return 1 - metrics.regression.value().r2;
  }

  /// True if too little is held out to fit the noise, and the data is a table small enough for
  /// cross-validation to be cheap.
  bool needs_folds(const Partition& partition, const TrainOptions& options) const override {
    const ImageShape shape = partition.training.from->images.shape();
    return shape.height * shape.width == 1 && options.epochs != 0 && options.validation_split > 0 &&
           partition.training.size() <= 20'000 &&
           ClusterSizes(partition.unseen_training).count >= usual_folds &&
           ClusterSizes(partition.unseen_validation).effective_count < fewest_to_fit_noise;
  }

  void fit_to_folds(std::span<JudgedFold> folds, const Selection& samples,
                    MeasuredFolds& measured) const override {
    const JudgedFold all = JudgedFold::joined(folds);
    measured.fitted.task_state =
        Noise::fit(all.predictions, all.answers.values, ClusterSizes(samples).effective_count);
    measured.pooled = all.assessment();
    // Each fold is corrected by a fit to the other folds, so that its coverage is not biased.
    std::vector<Noise> fits;
    fits.reserve(folds.size());
    for (const JudgedFold& fold : folds) {
      const JudgedFold others = JudgedFold::joined(folds, &fold);
      fits.push_back(Noise::fit(others.predictions, others.answers.values,
                                ClusterSizes(samples.with(others.images)).effective_count));
    }
    for (std::size_t fold = 0; fold < folds.size(); ++fold)
      for (Prediction& prediction : folds[fold].predictions) {
        apply_noise(fits[fold].fits, prediction);
        apply_widths(fits[fold].widths_for(0), prediction);
      }
  }

  void apply_fold_fit(const Fitted& fitted, Prediction& prediction) const override {
    apply_noise(Noise::in(fitted).fits, prediction);
  }

  std::string fit_to_validation(ModelState& model, const Partition& partition,
                                const std::function<Outcomes()>& validate) const override {
    if (!Noise::in(model.fitted).fits.empty()) return {};  // the folds have fitted it
    const Selection& held = partition.unseen_validation;
    const ClusterSizes clusters(held);
    if (clusters.count < 2 || held.size() < fewest_to_fit_noise / 2)
      return fmt::format(
          "too little was held out to fit the noise on, so the error bars may be far too short; "
          "add {}, or calibrate on other data",
          option("folds", 5));
    const Outcomes unseen = validate().at(partition.validation.positions_of(held));
    model.fitted.task_state =
        Noise::fit(unseen.predictions, unseen.answers.values, clusters.effective_count);
    model.fitted.samples = partition.unseen_validation_keys;
    return {};
  }

  bool has_final_fit() const override { return true; }

  /// The noise was fitted to one network with dropout off. Passes and members add their own spread,
  /// which would make the intervals too wide, so they get widths of their own.
  void finish(ModelState& model, const Partition& partition,
              const TrainOptions& options) const override {
    for (ModelState& member : model.members)  // only the first member has folds
      if (std::vector<NoiseFit>& fits = Noise::edit(member.fitted).fits; fits.empty())
        fits = Noise::in(model.fitted).fits;

    constexpr int passes = 32, most_samples = 1000;
    Selection held = partition.unseen_validation;
    if (options.epochs == 0 || ClusterSizes(held).effective_count < fewest_to_fit_noise) return;
    RandomStream(0, RandomStream::Purpose::hold_out, 1).shuffle(held.indices);
    held.indices.resize(std::min(held.size(), most_samples));
    const Answers answers = answers_for(model, *partition.data, held);

    PredictOptions predicting = for_testing(options, 0);
    predicting.should_stop = {};  // the model is not saved yet
    Sampler sampler({&model}, predicting);
    const auto widths_with = [&](int mc_samples) {
      return fit_widths(sampler.run(held.feed(), mc_samples).predictions, answers.values,
                        default_coverage, ClusterSizes(held).mean_size);
    };
    if (!model.members.empty()) Noise::edit(model.fitted).widths[0] = widths_with(0);
    if (sampler.has_dropout()) Noise::edit(model.fitted).widths[1] = widths_with(passes);
  }

  void hide_fitted_metrics(Assessment& metrics) const override {
    std::erase_if(metrics.headline, [](const Metric& one) { return one.key == "coverage"; });
    RegressionMetrics& all = metrics.regression.value();
    all.coverage = NAN;
    for (TargetMetrics& target : all.targets) target.coverage = NAN;
  }

  /// Uses the R² that rests on the most held-out samples, or else that of the training samples.
  std::string warning(const ModelState& model, const Partition& partition,
                      const MeasuredFolds& folds, const TrainResult& result) const override {
    const std::vector<std::string>& names = model.targets.names;
    const std::string samples = partition.data->samples_are();
    if (const auto& found = result.evaluation;
        found && found->images >= std::max<std::size_t>(folds.images.size(), 2))
      return mean_warning(found->metrics.regression.value().targets, names, found->images,
                          name_of(found->split) + (" " + samples));
    if (const auto& pooled = folds.pooled.regression)
      return mean_warning(pooled->targets, names, folds.images.size(), samples + " of the folds");
    if (result.kept_epoch < 1) return {};
    const TargetMetrics fit{.r2 = result.epochs.at(result.kept_epoch - 1).score};
    return mean_warning({&fit, 1}, names, partition.training.size(), "training " + samples);
  }

  /// The score is z² / (z² + 4²) for the largest error z in standard deviations, so 0.5 at z = 4.
  std::vector<double> audit(const ModelState& /*model*/, const Dataset::Impl& /*data*/,
                            const JudgedFold& fold, double /*temperature*/,
                            std::span<Suspect> suspects) const override {
    constexpr double suspicious_z = 4;
    const std::vector<double> usual_z = usual_z_scores(fold);
    std::vector<double> scores(fold.images.size());
    for (std::size_t i = 0; i < scores.size(); ++i) {
      Suspect& sample = suspects[fold.images[i]];
      sample.likely_targets.clear();
      for (std::size_t c = 0; c < usual_z.size(); ++c) {
        const Estimate& estimate = fold.predictions[i].estimates[c];
        const double z =
            (sample.targets[c] - estimate.mean) / estimate.standard_deviation / usual_z[c];
        scores[i] = std::max(scores[i], z * z / (z * z + suspicious_z * suspicious_z));
        sample.likely_targets.push_back(static_cast<float>(estimate.mean));
      }
    }
    return scores;
  }
};

}  // namespace

const TaskTraining& regression_training = NumberTraining();

}  // namespace convlet
