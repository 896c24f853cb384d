#pragma once

#include "convlet/doctor.h"
#include "model/check/self_test.h"
#include "runtime/cuda/survey.h"

namespace convlet {

/// As Markdown. It times each rung that works. `tested` may be null.
std::string bug_report(const Diagnosis& diagnosis, const cuda::Survey& survey,
                       const DeviceOptions& options, const SelfTest* tested);

}  // namespace convlet
