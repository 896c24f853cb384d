#pragma once

#include "app/model/model_state.h"
#include "convlet/audit.h"

namespace convlet {

Audit audit(const ModelState& model, const Dataset::Impl& data, const TrainOptions& recipe,
            const AuditOptions& options);

/// In audit_page.cpp.
std::string audit_page(const Audit& audit, const Dataset::Impl& data);

}  // namespace convlet
