// The predictions that a calibration is fitted to. Each comes from a model that was not trained on
// that sample.
#pragma once

#include <vector>

#include "app/analysis/splits.h"

namespace convlet {

struct CalibrationSamples {
  Split split = Split::validation;
  Split source = Split::train;  // the split that stores them
  bool out_of_fold = false;
  Selection samples{};
  std::size_t left_out = 0;
};

/// The validation split, or else the training data's unseen samples or those that the folds
/// predicted, or else the test split. Fails if there are none.
CalibrationSamples samples_to_calibrate_on(const ModelState& model, SampleHistory& history,
                                           const PredictOptions& options);

/// Fails if the folds did not make this number of passes.
std::vector<Prediction> out_of_fold_predictions(const ModelState& model,
                                                const SampleHistory& history,
                                                const Selection& samples, int mc_samples);

/// A prediction as a row of OutOfFold::rows.
std::vector<float> row_of(const Prediction& prediction);

}  // namespace convlet
