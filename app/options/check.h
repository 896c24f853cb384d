// Checks that need no data: that values are in range, and that options go together.
#pragma once

#include "convlet/setup.h"

namespace convlet {

void check_options(TrainOptions options);
void check_options(const SetupOptions& options);

}  // namespace convlet
