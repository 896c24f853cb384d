#include "app/model/table_scales.h"

#include <cmath>

#include "app/samples/table_inputs.h"
#include "app/tasks/fitting.h"
#include "app/tasks/running_moments.h"
#include "data/pixel_types.h"

namespace convlet {

Normalization normalization_of_rows(const TableSpec& table, const Selection& rows) {
  const std::vector<bool> is_numeric = numeric_inputs(table);
  const std::size_t width = is_numeric.size();
  std::vector<RunningMoments> inputs(width);
  Pixels bytes(width * sizeof(float));
  for (const int index : rows.indices) {
    rows.from->images.read(index, bytes);
    for (std::size_t c = 0; const float value : values_in<float>(bytes)) {
      if (!std::isnan(value)) inputs[c].add(value);
      ++c;
    }
  }
  Normalization result = Normalization().for_channels(static_cast<int>(width));
  for (std::size_t c = 0; c < width; ++c) {
    result.mean[c] = static_cast<float>(inputs[c].mean);
    if (is_numeric[c] && inputs[c].squares > 1e-60)
      result.deviation[c] = static_cast<float>(std::sqrt(inputs[c].variance()));
  }
  return result;
}

void fit_scales(ModelState& model, const Dataset::Impl& data, const Selection& training) {
  if (!model.has_provisional_scales || training.size() == 0) return;
  model.normalization = normalization_of_rows(data.table, training);
  model.task().training.fit_target_scale(model, data, training);
}

}  // namespace convlet
