#include "cli/outputs.h"

#include <filesystem>
#include <map>
#include <set>

#include "cli/command.h"
#include "cli/team.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/output_lock.h"

namespace convlet::cli {

void claim_outputs(const std::vector<std::string>& outputs,
                   const std::vector<std::string>& inputs) {
  if (rank() > 0) return;
  static std::map<std::filesystem::path, OutputLock> claimed;
  std::set<std::filesystem::path> named;
  for (const std::string& output : outputs) {
    if (output.empty()) continue;
    check_not_an_input(output, inputs);
    if (os::is_stream(output)) continue;
    check_writable(output);
    const std::filesystem::path path = real_path(output);
    if (!named.insert(path).second)
      throw UsageError(output + " is named for two outputs; give each a path of its own");
    if (claimed.try_emplace(path, path).first->second.refused())
      fail(ErrorKind::io, "another run is writing {}; wait for it to end, or choose another path",
           output);
  }
}

}  // namespace convlet::cli
