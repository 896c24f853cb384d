#pragma once

#include "app/model/model_state.h"
#include "app/samples/selection.h"

namespace convlet {

/// Standardizes a table's inputs by these rows alone. A missing number then gets their mean. Inputs
/// of 0 and 1 and sines are only centred, since scaling would blow up a rare category.
Normalization normalization_of_rows(const TableSpec& table, const Selection& rows);

/// Sets the normalization and the scale of the targets, if those are provisional.
void fit_scales(ModelState& model, const Dataset::Impl& data, const Selection& training);

}  // namespace convlet
