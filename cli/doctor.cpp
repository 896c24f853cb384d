#include "convlet/doctor.h"

#include <memory>

#include "cli/output.h"
#include "cli/outputs.h"
#include "runtime/system/file.h"

namespace convlet::cli {
namespace {

struct DoctorFlags {
  CommonFlags common;
  bool self_test = false;
  std::string report;
};

void run(const DoctorFlags& flags) {
  claim_outputs(flags.common, {{flags.report, OutputKind::bug_report}}, {});
  const Diagnosis diagnosis =
      diagnose({flags.common.device, flags.self_test, !flags.report.empty()});
  if (!flags.report.empty()) write_output(flags.report, OutputKind::bug_report, diagnosis.report);
  print_record(flags.common, record_of(diagnosis));
  if (diagnosis.self_test_failed) throw Error("a kernel disagrees with the reference");
}

}  // namespace

void declare_doctor(Command program) {
  const auto flags = std::make_shared<DoctorFlags>();
  Command command =
      program.subcommand("doctor", "Check the GPU and its libraries, and say how to fix them",
                         "convlet doctor --self-test");
  command.toggle("--self-test", flags->self_test, "Also check every kernel against the reference");
  command.text({"--report", "FILE", "Also time each rung, and write what a bug report needs"},
               flags->report);
  command.common(flags->common);
  command.overwriting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
