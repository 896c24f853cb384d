#include "app/tasks/fitting.h"

#include "app/model/model_state.h"
#include "runtime/system/fail.h"

namespace convlet {

void TaskCalibration::check(const ModelState& model, const CalibrateOptions& wanted) const {
  for (const auto& [name, is_given] : {std::pair{"sensitivity", wanted.sensitivity.has_value()},
                                       {"specificity", wanted.specificity.has_value()},
                                       {"positive", !wanted.positive.empty()},
                                       {"per_class", wanted.per_class},
                                       {"max_error", wanted.max_error.has_value()}})
    if (is_given)
      fail(ErrorKind::option, "{} does not apply to {}, whose objective is {}; leave it out",
           option(name), model.name, to_string(model.kind()));
}

}  // namespace convlet
