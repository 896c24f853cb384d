#pragma once

#include "app/model/model_state.h"
#include "app/samples/selection.h"

namespace convlet {

/// Measures the mean and standard deviation of a table's inputs on these rows. The mean also
/// replaces missing values. One-hot and sine inputs are only centred, since scaling would blow up a
/// rare category.
Normalization normalization_of_rows(const TableSpec& table, const Selection& rows);

/// Sets the normalization and the scale of the targets, if those are provisional.
void fit_scales(ModelState& model, const Dataset::Impl& data, const Selection& training);

}  // namespace convlet
