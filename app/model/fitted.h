#pragma once

#include <array>
#include <optional>
#include <vector>

#include "app/datasets/key_set.h"
#include "app/datasets/old_record.h"
#include "app/model/feature_summary.h"
#include "app/tasks/regression/regression.h"
#include "convlet/calibrate.h"

namespace convlet {

/// The passes of MC dropout that a model gets if it needs them, and that its folds make.
constexpr int usual_mc_samples = 50;

/// That of the intervals, until a model is calibrated.
constexpr double default_coverage = 0.9;

/// What the folds' models predicted for some of the samples that they had not seen.
struct OutOfFold {
  KeySet samples{};
  /// With dropout off, and with usual_mc_samples if there is dropout. Each has a row for each
  /// sample, in the order of the keys: probabilities, or each target's mean and standard deviation.
  std::array<std::vector<float>, 2> rows{};
};

/// All that was fitted to one set of weights, and is void once they change.
struct Fitted {
  std::optional<Calibration> calibration{};
  std::optional<FeatureSummary> feature_summary{};
  std::vector<NoiseFit> noise_fits{};  // for each target
  /// For uncalibrated 90% intervals, with dropout off and on. Empty ones are a Gaussian's.
  std::array<std::vector<double>, 2> interval_widths{};
  OutOfFold out_of_fold{};
  /// The samples that the calibration was fitted to, or else the noise.
  KeySet samples{};
  OldHashes old_samples{};

  const std::vector<double>& widths_for(int mc_samples) const {
    return interval_widths.at(mc_samples > 1 ? 1 : 0);
  }
};

}  // namespace convlet
