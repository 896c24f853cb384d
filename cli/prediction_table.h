#pragma once

#include <string>
#include <vector>

#include "cli/output.h"

namespace convlet::cli {

/// How `predict` writes a prediction, for each objective.
class PredictionTable {
 public:
  PredictionTable(const Model& model, const Sampling& sampling, bool with_entropy,
                  bool tells_unknown);

  /// Adds the columns `label` and `group`, if the first prediction has them.
  void add_answers_of(const Prediction& first);

  std::string csv_header() const;
  std::string csv_row(const Prediction& prediction) const;
  /// After a comma, and indented for its place in the result.
  std::string json_row(const Prediction& prediction) const;

 private:
  struct Column {
    std::string name;
    std::function<double(const Prediction&)> number{};
    std::function<Json(const Prediction&)> other{};  // text, a list of names or a truth
    std::string json_list{};  // if it is one of a list in JSON, that list's key
  };

  void add_class_columns(bool sampled, bool with_entropy);
  void add_label_columns(bool sampled);
  void add_number_columns();
  void add_probabilities();
  std::vector<std::string> named(const std::vector<int>& places) const;

  ObjectiveKind objective_;
  std::vector<std::string> names_;
  std::vector<Column> columns_;
};

}  // namespace convlet::cli
