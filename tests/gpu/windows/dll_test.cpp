// What goes wrong only on Windows.
#include "runtime/system/text.h"
#include "tests/gpu/on_doubles.h"

namespace convlet::test {
namespace {

using Dlls = OnDoubles;

TEST_F(Dlls, OneThatIsMissingIsNamedAndError1455IsExplained) {
  install_all();
  write("gpu/cudnn_cnn64_9.dll", read(DOUBLE_greedy));
  install("./zlibwapi.dll", DOUBLE_zlibwapi);  // the current folder must not count
  EXPECT_THAT(expect_cpus_result_on("cublas"),
              mentions("cudnn_cnn64_9.dll needs zlibwapi.dll, which is missing"));
  EXPECT_THAT(complaint("cudnn"), mentions("put one beside it"));

  install("gpu/zlibwapi.dll", DOUBLE_zlibwapi);
  EXPECT_THAT(expect_cpus_result_on("cublas"), mentions("cudnn_cnn64_9.dll: error 1455"));
  EXPECT_THAT(complaint("cudnn"), mentions("paging file is too small"));
}

TEST_F(Dlls, WithNoDriverTheCpuTrains) {
  EXPECT_THAT(expect_cpus_result_on("cpu"), mentions("no NVIDIA driver was found"));
}

TEST_F(Dlls, AreFoundWhereInstallersPutThem) {
  const std::vector<std::string> folders{"programs/NVIDIA/CUDNN/v9.7/bin/12.8",
                                         "programs/NVIDIA/CUDNN/v9.19/bin/13.1/x64",
                                         "programs/NVIDIA GPU Computing Toolkit/CUDA/v13.0/bin/x64",
                                         "conda/Library/bin",
                                         "My Toolkit/bin",
                                         "python/Lib/site-packages/torch/lib",
                                         "local/convlet/cuda/nvidia/cu13/bin/x86_64"};
  for (const std::string& folder : folders) install(folder + "/cudnn64_7.dll", DOUBLE_part);
  // A new process gets its ProgramFiles from ProgramW6432.
  variables = fmt::format(
      R"(CONVLET_CUDA_PATH= ProgramW6432='{0}\programs' CONDA_PREFIX='{0}\conda' )"
      R"(CUDA_PATH='"{0}\My Toolkit" ' PATH='C:\windows;"{0}\python\"' LOCALAPPDATA='{0}\local')",
      here());
  const std::string found = complaint("cudnn");
  for (const std::string& folder : folders)
    EXPECT_THAT(lower_case(found), mentions(lower_case(native(folder))));
}

}  // namespace
}  // namespace convlet::test
