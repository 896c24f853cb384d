#pragma once

#include "convlet/audit.h"
#include "model/model_state.h"

namespace convlet {

Audit audit(const ModelState& model, const Dataset::Impl& data, const TrainOptions& recipe,
            const AuditOptions& options);

/// In audit_page.cpp.
std::string audit_page(const Audit& audit, const Dataset::Impl& data);

}  // namespace convlet
