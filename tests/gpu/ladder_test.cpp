// Each rung, and the broken set-ups that have stopped real users.
#include "tests/gpu/on_doubles.h"

namespace convlet::test {
namespace {

using Ladder = OnDoubles;

class Rungs : public OnDoubles, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    OnDoubles::SetUp();
    install_driver();
    if (GetParam() != "driver") install_library("cublas", 13);
    if (GetParam() == "cudnn") install_library("cudnn", 9);
  }
};

TEST_P(Rungs, TrainAndSampleAsTheCpuDoes) {
  const std::string said = expect_cpus_result_on(GetParam());
  EXPECT_THAT(said,
              mentions(GetParam() == "driver"   ? "own kernels), because cuBLAS was not found"
                       : GetParam() == "cublas" ? "cuBLAS 13.1.1), because cuDNN was not found"
                                                : "with cuDNN 9.19.0 and cuBLAS 13.1.1)\n"));
  const auto sample = [&](const std::string& device) {
    return run("predict trained d --mc-samples 6 --batch-size 4 --json --device " + device)
        .json()
        .at("predictions");
  };
  const nlohmann::json on_gpu = sample("cuda");
  const nlohmann::json on_cpu = sample("cpu");
  ASSERT_EQ(on_gpu.size(), 7);
  EXPECT_GT(on_cpu[0].at("std"), 1e-3);
  for (std::size_t i = 0; i < on_gpu.size(); ++i)
    for (const char* key : {"confidence", "std", "mutual_information"})
      EXPECT_NEAR(on_gpu[i].at(key), on_cpu[i].at(key), 1e-5);
}

TEST_P(Rungs, TrainWithNoWorkspace) { expect_cpus_result_on(GetParam(), "--workspace-limit 0"); }

INSTANTIATE_TEST_SUITE_P(Gpu, Rungs, testing::Values("cudnn", "cublas", "driver"),
                         [](const auto& test) { return test.param; });

TEST_F(Ladder, EveryKernelOfEveryRungPassesTheSelfTest) {
  install_all();
  const Outcome outcome = run("doctor --self-test");
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_THAT(outcome.out,
              matches("ok  self-test  a test double with cuDNN.*: [0-9]{2,} kernels agree"));
}

TEST_F(Ladder, SetUp1_ASmallCardWithNoRoomForWorkspace) {
  if (!kernels_load_on_old_cards()) GTEST_SKIP() << "this build's kernels are not for old cards";
  install_driver();
  install_library("cublas", 11);
  install_library("cudnn", 8);
  card = "sm=50,cuda=11020,cublas=11,cudnn=80100,workspace=196,free=18";
  expect_cpus_result_on("cudnn");
  EXPECT_THAT(
      run("explain small-cnn --batch-size 2").out,
      matches(
          "cudnn implicit gemm[^\n]*\n +passed over: +cudnn unfused winograd +196\\.[0-9] MiB"));

  card += ",cudnn_fault=4";
  EXPECT_THAT(complaint("cudnn"), mentions("Error code 1455", "paging file is too small"));
  EXPECT_THAT(expect_cpus_result_on("cublas"), mentions("1455"));
  EXPECT_EQ(run("predict trained d --mc-samples 5 --device cuda --json").json().at("rung"),
            "cublas");
}

TEST_F(Ladder, SetUp2_ACardOlderThanAnyCublas) {
  if (!kernels_load_on_old_cards()) GTEST_SKIP() << "this build's kernels are not for old cards";
  install_all();
  card = "sm=30,cuda=11040,free=1690";
  EXPECT_THAT(expect_cpus_result_on("driver"),
              mentions("none is needed", "the images stay on the card"));
  EXPECT_THAT(complaint("cublas"), testing::EndsWith("FIX: \n"));
  EXPECT_THAT(run("explain small-cnn --batch-size 2").out,
              mentions("activations and workspace", "optimizer state", "peak memory"));
}

TEST_F(Ladder, SetUp3_CudnnTooOldOrSwitchedOff) {
  if (!kernels_load_on_old_cards()) GTEST_SKIP() << "this build's kernels are not for old cards";
  install_driver();
  install_library("cublas", 12);
  install(installed("cudnn", 7), DOUBLE_cudnn);
  card = "sm=61,cuda=13000,cublas=12";
  EXPECT_THAT(expect_cpus_result_on("cublas"),
              mentions(cuda::library_file("cudnn", 7) + " cannot be used", "from 8 to 9"));
  EXPECT_THAT(complaint("cudnn"), mentions("nvidia-cudnn-cu12==9.10.2"));

  install_library("cudnn", 9);  // what a plain `pip install` gives
  EXPECT_THAT(expect_cpus_result_on("cublas"),
              mentions("9.19.0 no longer supports this card (sm_61)"));
  card += ",cudnn=91002";
  expect_cpus_result_on("cudnn");
  variables = "CONVLET_CUDA_DISABLE=cudnn";
  EXPECT_THAT(expect_cpus_result_on("cublas"), mentions("switched off by CONVLET_CUDA_DISABLE"));
}

TEST_F(Ladder, SetUp4_ADriverAndNoToolkit) {
  install_driver();
  card = "sm=75,cuda=12040,cublas=12";
  expect_cpus_result_on("driver");
  EXPECT_THAT(complaint("cublas"), mentions("pip install", "nvidia-cudnn-cu12 "));

  // Taking that advice is enough, with no path to edit.
  const char* packages = on_windows ? "venv/Lib/site-packages/nvidia/{}/bin"
                                    : "venv/lib/python3.12/site-packages/nvidia/{}/lib";
  install_library("cublas", 12, fmt::format(fmt::runtime(packages), "cublas"));
  install_library("cudnn", 9, fmt::format(fmt::runtime(packages), "cudnn"));
  variables = on_windows
                  ? "CONVLET_CUDA_PATH=gpu;venv"  // the driver could otherwise only be in System32
                  : fmt::format(
                        "CONVLET_CUDA_PATH= LD_LIBRARY_PATH='{0}/gpu' CUDNN_PATH= CUDA_PATH= "
                        "CUDA_HOME= VIRTUAL_ENV='{0}/venv'",
                        here());
  EXPECT_THAT(expect_cpus_result_on("cudnn"), mentions("cuBLAS 12.1.1"));
}

TEST_F(Ladder, SetUp5_AQuotedVariableAndNoCompilerFiles) {
  const std::string folder = on_windows ? "My Toolkit/bin" : "My Toolkit/lib64";
  install_driver(folder);
  install_library("cublas", 11, folder);
  install_library("cudnn", 8, folder);
  card = "cuda=11070,cublas=11,cudnn=80400";
  variables = fmt::format(R"(CONVLET_CUDA_PATH='"{}/My Toolkit" ')", here());
  EXPECT_THAT(expect_cpus_result_on("cudnn"), mentions("cuDNN 8.4.0 and cuBLAS 11"));
}

TEST_F(Ladder, ACudnnThatAbortsHangsOrMiscountsIsPassedOver) {
  install_all();
  for (const auto& [fault, cause] :
       {std::pair{1, "crashed (Aborted)"}, {3, "wrong numbers"}, {2, "hung"}}) {
    card = fmt::format("cudnn_fault={}", fault);
    if (fault == 2) variables = "CONVLET_PROBE_SECONDS=2";  // the others have passed by now
    EXPECT_THAT(expect_cpus_result_on("cublas"), mentions(cause));
    variables = "";
  }
  card = "";  // the hang is remembered until doctor looks again
  EXPECT_THAT(expect_cpus_result_on("cublas"), mentions("hung", "convlet doctor"));
  EXPECT_EQ(complaint("cudnn"), "");
  expect_cpus_result_on("cudnn");
}

TEST_F(Ladder, MissingShortAndMismatchedFilesAreNamed) {
  install_all();
  card = "built_for=12";
  EXPECT_THAT(expect_cpus_result_on("cublas"),
              mentions("needs " + cuda::library_file("cublas", 12)));
  std::filesystem::remove(installed("cudnn_heuristic", 9));
  std::filesystem::resize_file(installed("cudnn_ops", 9), 5000);
  EXPECT_THAT(expect_cpus_result_on("cublas"),
              mentions(cuda::library_file("cudnn_ops", 9) + " is cut short",
                       cuda::library_file("cudnn_heuristic", 9) + " is missing"));
  write(installed("cublas", 13), std::string(100, 'x'));
  EXPECT_THAT(expect_cpus_result_on("driver"),
              mentions(cuda::library_file("cublas", 13) + " cannot be used"));
}

TEST_F(Ladder, AdviceNamesOnlyWhatIsMissingAndWhereItIsSought) {
  install_driver();
  EXPECT_THAT(complaint("cublas"),
              mentions("cuDNN, which brings cuBLAS", "add that folder to CONVLET_CUDA_PATH"));
  install_library("cudnn", 9);
  EXPECT_THAT(complaint("cublas"),
              mentions("get cuBLAS: pip install --upgrade \"nvidia-cublas==13.*\""));
  EXPECT_THAT(complaint("cudnn"), testing::EndsWith("FIX: \n"));
  install_library("cublas", 13);
  variables = "CONVLET_CUDA_DISABLE=cublas";
  EXPECT_THAT(complaint("cudnn"), testing::EndsWith("FIX: \n"));
  variables = "";
  std::filesystem::remove(installed("cudnn", 9));
  EXPECT_THAT(complaint("cudnn"), mentions("FIX: get cuDNN: pip install"));
}

TEST_F(Ladder, APartThatANewerCudnnAddsIsLoadedFromItsFolder) {
  install_all();
  // This double aborts where it is loaded, in the probe.
  install(installed("cudnn_engines_tensor_ir", 9), DOUBLE_aborting);
  EXPECT_THAT(expect_cpus_result_on("cublas"), mentions("crashed"));
}

TEST_F(Ladder, ABrokenInstallDoesNotHideAGoodOne) {
  install_all();
  std::filesystem::remove(installed("cudnn_graph", 9));
  install_library("cudnn", 9, "gpu/torch/lib");
  expect_cpus_result_on("cudnn");
  EXPECT_THAT(complaint("cudnn"), testing::EndsWith("is missing FIX: \n"));
}

TEST_F(Ladder, ABrokenDriverLeadsToTheCpuUnlessTheGpuWasAskedFor) {
  install_all();
  for (const auto& [fault, cause] : {std::pair{1, "crashed"}, {2, "CUDA_ERROR_NO_DEVICE"}}) {
    card = fmt::format("driver_fault={}", fault);
    EXPECT_THAT(expect_cpus_result_on("cpu"), mentions(cause));
    const Outcome insisting = train("--device cuda");
    EXPECT_EQ(insisting.status, 1);
    EXPECT_THAT(insisting.err, mentions("cannot run on cuda", cause));
  }
  EXPECT_THAT(complaint("driver"), mentions("CUDA_VISIBLE_DEVICES"));
  card = "";
  EXPECT_THAT(train("--device cuda:1").err, mentions("no card number 1"));
}

TEST_F(Ladder, AGoodProbeIsRememberedUntilAFileChanges) {
  install_all();
  expect_cpus_result_on("cudnn");
  variables = "CONVLET_PROBE_SECONDS=0";  // so that any new probe fails
  expect_cpus_result_on("cudnn");
  write(installed("cudnn_cnn", 9), read(installed("cudnn_cnn", 9)) + " ");
  expect_cpus_result_on("cublas");
}

TEST_F(Ladder, NothingIsLoadedFromTheCurrentFolder) {
  install("./" + cuda::library_file("cublas", 13), DOUBLE_cublas);
  variables =
      "CONVLET_CUDA_DISABLE=driver CONVLET_CUDA_PATH= CUDA_PATH=. CUDNN_PATH=: PYTHONPATH=:.";
  const auto found_it = mentions(cuda::library_file("cublasLt", 13) + " is missing");
  EXPECT_THAT(complaint("cublas"), testing::Not(found_it));
  variables = "CONVLET_CUDA_DISABLE=driver CONVLET_CUDA_PATH='" + here() + "'";
  EXPECT_THAT(complaint("cublas"), found_it);
}

}  // namespace
}  // namespace convlet::test
