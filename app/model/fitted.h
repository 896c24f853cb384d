#pragma once

#include <any>
#include <array>
#include <optional>
#include <vector>

#include "app/datasets/key_set.h"
#include "app/datasets/old_record.h"
#include "app/model/feature_summary.h"
#include "app/model/prediction_summary.h"
#include "convlet/calibrate.h"

namespace convlet {

/// The default number of MC-dropout passes, for a model that needs them and in cross-validation.
constexpr int usual_mc_samples = 50;

/// Out-of-fold predictions for some of the training samples.
struct OutOfFold {
  KeySet samples{};
  /// [0] is with dropout off, and [1] with usual_mc_samples passes if the model has dropout. Each
  /// has a row for each sample, in the order of the keys: probabilities, or each target's mean and
  /// standard deviation.
  std::array<std::vector<float>, 2> rows{};
};

/// Everything that was fitted to one set of weights. It is cleared when they change.
struct Fitted {
  std::optional<Calibration> calibration{};
  /// Of the calibration's samples. A calibration by an earlier release has none.
  std::optional<PredictionSummary> prediction_summary{};
  std::optional<FeatureSummary> feature_summary{};
  std::any task_state{};  // whatever else the task fits; only its folder knows the type
  OutOfFold out_of_fold{};
  /// The samples that the calibration was fitted to, or if there is none, task_state.
  KeySet samples{};
  OldHashes old_samples{};
};

}  // namespace convlet
