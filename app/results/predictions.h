// The table that `predict` makes, a row at a time, so that no result has to be held in memory.
#pragma once

#include <string>

#include "app/tasks/results.h"
#include "convlet/model.h"

namespace convlet {

class PredictionTable {
 public:
  PredictionTable(const Model& model, const ColumnChoice& choice);

  /// Adds the columns `label` and `group`, if the first prediction has them.
  void add_truth_columns(const Prediction& first);

  std::string csv_header() const;
  std::string csv_row(const Prediction& prediction) const;
  Record json_row(const Prediction& prediction) const;

 private:
  OutputNames member_names(const PredictionColumn& column, const Prediction& prediction) const;

  OutputNames names_;
  bool label_is_number_;
  PredictionColumns columns_;
};

}  // namespace convlet
