// The figures of any objective, as text and as JSON.
#pragma once

#include <string>
#include <vector>

#include "cli/output.h"

namespace convlet::cli {

/// "RMSE 4.820, MAE 3.511, ..."
std::string figures_line(const Assessment& assessment);
Json leakage_json(const Leakage& leakage);
Json figures_json(const Assessment& assessment);

/// A row for each of the evaluation's methods, under `title`.
std::string method_table(const Evaluation& evaluation, const std::string& title);

/// A row for each label or target. `names` are the model's.
std::string target_table(const Assessment& assessment, const std::vector<std::string>& names);
/// Adds those rows as `per_label` or `per_target`.
void add_target_rows(const Assessment& assessment, const std::vector<std::string>& names,
                     Json& json);

}  // namespace convlet::cli
