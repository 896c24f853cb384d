
#include <algorithm>
#include <memory>

#include "cli/model_flags.h"
#include "cli/output.h"

namespace convlet::cli {
namespace {

struct GradcheckCommand {
  CommonFlags common;
  ModelFlags model;
};

void run(const GradcheckCommand& command) {
  const std::vector<GradientCheck> checks = command.model.open().check_gradients();
  print_record(command.common, record_of(checks));
  if (!std::ranges::all_of(checks, &GradientCheck::ok))
    throw Error(
        "a derived gradient is wrong; look at the backward() of the last layer marked 'no', and of "
        "those after it");
}

}  // namespace

void declare_gradcheck(Command program) {
  const auto flags = std::make_shared<GradcheckCommand>();
  Command command = program.subcommand(
      "gradcheck", "Check a model's derived gradients against finite differences",
      "convlet gradcheck \"conv(4,3) gelu flatten dense\"");
  flags->model.declare(command);
  command.reporting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
