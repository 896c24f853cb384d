// How a task's results are shown. Each task's folder defines one TaskResults, in results.cpp.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "app/record/record.h"
#include "convlet/calibrate.h"

namespace convlet {

/// A model's classes, labels or targets.
using OutputNames = std::vector<std::string>;

/// One column of `predict`. Exactly one of `number`, `members` and `other` is set.
struct PredictionColumn {
  std::string name;
  std::function<double(const Prediction&)> number{};
  std::string attribute = name;  // in Python. Numeric columns that share one form a 2-D array
  bool is_in_list = false;       // if true, JSON too has it in a list under `attribute`
  std::vector<int> Prediction::*members = nullptr;  // a set of classes, shown by their names
  const char* mask = nullptr;  // the Python attribute with that set as an array of bool
  std::function<FieldValue(const Prediction&)> other{};  // a string, a bool or a number
};
using PredictionColumns = std::vector<PredictionColumn>;

/// Which of the optional columns to show.
struct ColumnChoice {
  bool has_passes = false;  // MC dropout or an ensemble
  bool calibrated = false;
  bool entropy = false;  // even with one pass
  bool unknown = false;
  bool abstain = false;
  bool mask_file = false;

  /// The columns that a model has with these passes.
  static ColumnChoice of(const Sampling& sampling, const std::optional<Calibration>& calibration) {
    return {.has_passes = sampling.mc_samples > 0 || sampling.passes > 1,
            .calibrated = sampling.calibrated,
            .abstain = sampling.calibrated && calibration && calibration->referral};
  }
};

/// `distance`, `unknown` and `abstain`, if chosen.
void add_decision_columns(PredictionColumns& columns, const ColumnChoice& choice);
/// `p_<name>` for each class or label.
void add_probability_columns(PredictionColumns& columns, const OutputNames& names);

/// The metrics before and after a calibration that was fitted to all the samples.
Record before_and_after(const CalibrateResult& result, const OutputNames& names,
                        const std::string& samples);

struct TaskResults {
  const char* output_noun;   // "class"
  const char* outputs_noun;  // "classes"

  // The defaults suit a task that predicts probabilities.
  /// What Score::value is for this task. Its own `value` is not used.
  Metric score{"accuracy", "accuracy", 0, true};
  double Metrics::*score_field = &Metrics::accuracy;
  /// The default order of `predict --top`, with one pass and with several.
  Measure order_for_one_pass = Measure::entropy;
  Measure order_for_passes = Measure::mutual_information;
  std::vector<Measure> missing_measures{Measure::epistemic_std};

  /// The classes that a prediction names. Null if the task has no classes.
  std::vector<int> (*predicted_classes)(const Prediction&);

  PredictionColumns (*columns)(const OutputNames& names, const ColumnChoice& choice);
  /// The part of an assessment beyond its headline metrics, such as a row for each class. The
  /// record may refer to `found`.
  Record (*details)(const Assessment& found, const OutputNames& names);
  /// What calibrating measured. `samples` is what it was fitted to, such as "validation images".
  Record (*calibration)(const CalibrateResult& result, const OutputNames& names,
                        const std::string& samples) = before_and_after;
  /// What a calibration stores. The text has a line for each promise, with the rule that keeps it.
  Record (*rules)(const Calibration& calibration, const OutputNames& names);

  bool has(Measure measure) const { return std::ranges::count(missing_measures, measure) == 0; }
};

const TaskResults& results_of(ObjectiveKind kind);

/// For a row of a class or a label.
Fields class_fields(const ClassMetrics& row);
/// A line for TaskResults::rules. `bound` is such as "2% error", and `condition` says when to
/// abstain.
std::string referral_rule(const Referral& rule, const std::string& bound,
                          const std::string& condition);

}  // namespace convlet
