// The files that a command is going to write.
#pragma once

#include <string>
#include <vector>

namespace convlet::cli {

/// Fails, before any work, if an output cannot be written, is one of the input files, is named
/// twice, or is being written by another run. Otherwise this run has them until it ends, and may
/// claim them again once it knows more inputs. Empty names are passed over.
void claim_outputs(const std::vector<std::string>& outputs, const std::vector<std::string>& inputs);

}  // namespace convlet::cli
