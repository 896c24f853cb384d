// Memory and speed once a GPU has been chosen.
#include "tests/gpu/on_doubles.h"

namespace convlet::test {
namespace {

TEST_F(OnACard, TheOtherObjectivesTrainAndPredictAsOnTheCpu) {
  model = "conv(4,3) tanh flatten dropout(0.3) dense";
  for (const std::string objective : {"multi-label", "regression"}) {
    EXPECT_EQ(train("--device cpu -o on_cpu --objective " + objective).status, 0);
    EXPECT_EQ(train("--device cuda --objective " + objective).status, 0);
    expect_same_weights("trained", "on_cpu");
    const auto figure_on = [&](const std::string& device) {
      return run("evaluate trained d --mc-samples 3 --json --device " + device)
          .json()
          .at(objective == "regression" ? "log_likelihood" : "nll")
          .get<double>();
    };
    EXPECT_NEAR(figure_on("cuda"), figure_on("cpu"), 1e-4);
  }
}

TEST_F(OnACard, MasksTrainAndPredictAsOnTheCpu) {
  std::filesystem::remove_all("d");
  write_masked_images("d", 20);
  model =
      "conv(4,4,stride=2,padding=1) tanh(name=skip) maxpool(2) dropout2d(0.3) "
      "conv_transpose(3,2,name=up) "
      "concat(up,skip) conv(classes,1) upsample(2,mode=bilinear)";
  expect_cpus_result_on("cudnn", "--device cuda");
  const auto loss_on = [&](const std::string& device) {
    return run("evaluate trained d --mc-samples 3 --json --device " + device)
        .json()
        .at("nll")
        .get<double>();
  };
  EXPECT_NEAR(loss_on("cuda"), loss_on("cpu"), 1e-4);
}

TEST_F(OnACard, MuonTrainsAsOnTheCpu) {
  const std::string command =
      "train d --model 'conv(12,2) tanh conv(5,3) tanh flatten dense' --optimizer muon --epochs 1 "
      "--batch-size 16 ";
  ASSERT_EQ(run(command + "--device cpu -o on_cpu").status, 0);
  for (const char* disabled : {"cudnn", "cudnn,cublas"}) {
    variables = std::string("CONVLET_CUDA_DISABLE=") + disabled;
    ASSERT_EQ(run(command + "--device cuda -o trained").status, 0);
    expect_same_weights("trained", "on_cpu");
  }
}

TEST_F(OnACard, TheFastestAlgorithmThatFitsIsTaken) {
  card = "workspace=120";
  EXPECT_EQ(first_conv(""), "cudnn unfused winograd");
  EXPECT_EQ(first_conv("--workspace-limit 50MiB"), "cudnn implicit precomputed gemm");
  EXPECT_EQ(first_conv("--memory-limit 50MiB"), "cudnn implicit precomputed gemm");
  EXPECT_EQ(first_conv("--workspace-limit 0"), "cudnn implicit gemm");
  card += ",free=50";
  EXPECT_EQ(first_conv(""), "cudnn implicit precomputed gemm");
}

TEST_F(OnACard, AnyLayoutOrProviderWinsIfItIsFastest) {
  const auto kernel_with = [&](const std::string& settings, int channels) {
    card = settings;
    return run(fmt::format("explain 'conv(4,3) flatten dense' --input-shape {}x9x9 --json",
                           channels))
        .json()
        .at("steps")
        .at(1)
        .at("kernel")
        .get<std::string>();
  };
  EXPECT_EQ(kernel_with("nhwc=5", 2), "cudnn unfused winograd, channels first");
  EXPECT_EQ(kernel_with("own=1", 3), "own first layer");
  EXPECT_EQ(kernel_with("", 3), "own first layer");  // as it was remembered
  card = "nhwc=5";
  expect_cpus_result_on("cudnn");
}

TEST_F(OnACard, AStepIsAFewLaunches) {
  variables = "CONVLET_CUDA_DISABLE=cublas";
  card = "processors=132,idle=1";
  for (const auto& [name, shape, most] :
       {std::tuple{"small-cnn", "1x28x28", 12}, {"vgg-bn", "3x32x32", 50}}) {
    const Outcome outcome =
        run(fmt::format("bench {} --task train --input-shape {} --seconds 0.001", name, shape));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_LE(counts().at("largest_graph"), most) << name;
  }
}

TEST_F(OnACard, MorePassesOfMcDropoutMeanNoMoreWaiting) {
  ASSERT_EQ(train("--device cpu").status, 0);
  const auto waits = [&](int passes) {
    EXPECT_EQ(run(fmt::format("predict trained d --mc-samples {}", passes)).status, 0);
    return counts().at("cuStreamSynchronize");
  };
  waits(2);  // which tunes
  EXPECT_EQ(waits(30), waits(3));
}

TEST_F(OnACard, TheReportHasErrorsAndSpeedsButNoFolders) {
  const std::string folder = "John Doe.sol";
  install_driver(folder);
  install_library("cublas", 13, folder);
  install(folder + "/" + cuda::library_file("cudnn", 7), DOUBLE_cudnn);
  variables = fmt::format("CONVLET_CUDA_PATH='{}/{}'", here(), folder);
  ASSERT_EQ(run("doctor --self-test --report r.md").status, 0);
  const std::string report = read("r.md");
  EXPECT_THAT(report,
              mentions("a test double (sm_86)", "13.1.1", "| cublas |", "| driver |", "| cpu |",
                       "conv+maxpool+relu: own first layer |", "needs a version from 8 to 9"));
  EXPECT_THAT(report, testing::Not(matches("John|Doe|тест")));
}

TEST_F(OnACard, ABatchThatDoesNotFitIsSplit) {
  model = wide_model;
  EXPECT_THAT(expect_cpus_result_on("cudnn", "--memory-limit 5MiB"),
              mentions("runs in micro-batches of"));
  EXPECT_LE(counts().at("peak_bytes"), 5 << 20);
}

TEST_F(OnACard, AFrozenBaseTrainsFromFeaturesOnTheCard) {
  EXPECT_EQ(train("--device cpu --freeze backbone,batchnorm -o base").status, 0);
  for (const char* layers : {"0,1,3", "batchnorm"}) {
    EXPECT_EQ(train(std::string("--device cpu -o on_cpu --weights base --freeze ") + layers).status,
              0);
    EXPECT_EQ(train(std::string("--weights base --freeze ") + layers).json().at("rung"), "cudnn");
    expect_same_weights("trained", "on_cpu");
  }
}

TEST_F(OnACard, ExplainKnowsThePeak) {
  std::filesystem::remove_all("d");
  write_stripes("d", "train", 16);
  count_in("--validation-split 0", "peak_bytes");  // which tunes
  const long peak = count_in("--validation-split 0", "peak_bytes");
  const long data = 16 * (64 + 4);
  EXPECT_EQ(run("explain trained --batch-size 16 --optimizer sgd --momentum 0.5 --json")
                .json()
                .at("peak_bytes"),
            peak - data);
}

TEST_F(OnACard, MemoryThatIsTakenAfterPlanningLeadsToANewPlan) {
  model = wide_model;
  card = "free=100,steal=95";
  EXPECT_THAT(expect_cpus_result_on("cudnn"), mentions("runs in micro-batches of"));
}

TEST_F(OnACard, AModelThatFitsNoRungGoesToTheCpu) {
  model = "flatten dense(9000) tanh dense";
  card = "free=5";
  EXPECT_THAT(expect_cpus_result_on("cpu"), mentions("even one image at a time needs"));
}

TEST_F(OnACard, ImagesStayOnTheCardIfTheyFitAndAreSentAheadIfNot) {
  model = "avgpool(50) flatten dense";
  // More than the pinned buffers hold, so those are used again while copies are still queued.
  std::string pixels(std::size_t{900} * 100 * 100, '\0');
  std::string labels;
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<char>(i / 5000 * 37);
  for (int i = 0; i < 900; ++i) labels += static_cast<char>(i % 3);
  std::filesystem::remove_all("d");
  write("d/train-images-idx3-ubyte", idx({900, 100, 100}, pixels));
  write("d/train-labels-idx1-ubyte", idx({900}, labels));

  EXPECT_THAT(expect_cpus_result_on("cudnn"), mentions("the images stay on the card"));
  const long resident = counts().at("uploaded_bytes");
  EXPECT_THAT(expect_cpus_result_on("cudnn", "--memory-limit 8MiB"), mentions("sent ahead"));
  EXPECT_GT(counts().at("uploaded_bytes"), resident * 3 / 2);
}

TEST_F(OnACard, MoreStepsMeanMoreGraphLaunchesAndNothingElse) {
  const auto counts_with = [&](int images) {
    write_stripes("d", "train", images);
    EXPECT_EQ(train("--validation-split 0").status, 0);  // which tunes
    EXPECT_EQ(train("--validation-split 0").status, 0);
    return counts();
  };
  // The features of the same number of images are summarized after both runs.
  const nlohmann::json few = counts_with(512);
  const nlohmann::json many = counts_with(640);
  constexpr int more_steps = 2 * (640 - 512) / 16;
  EXPECT_EQ(many.at("cuGraphLaunch"), few.at("cuGraphLaunch").get<int>() + more_steps);
  for (const char* call : {"cuLaunchKernel", "cudnnConvolutionForward", "cuStreamSynchronize",
                           "cuMemcpyDtoHAsync_v2", "cuMemAlloc_v2"})
    EXPECT_EQ(many.at(call), few.at(call)) << call;
}

TEST_F(OnACard, WithoutGraphsKernelsAreLaunchedOneByOne) {
  card = "driver_fault=3";
  EXPECT_THAT(expect_cpus_result_on("cudnn"), mentions("CUDA graphs were given up"));
  EXPECT_FALSE(counts().contains("cuGraphLaunch"));
}

TEST_F(OnACard, Tf32IsUsedOnlyWhenAskedFor) {
  const double exact = train().json().at("test").at("loss");
  const Outcome rounded = train("--precision tf32");
  EXPECT_THAT(rounded.err, mentions("TF32"));
  EXPECT_NE(rounded.json().at("test").at("loss"), exact);
  EXPECT_NEAR(rounded.json().at("test").at("loss"), exact, 0.01);
}

TEST_F(OnACard, CublasGetsALargerWorkspaceFromHopperOn) {
  EXPECT_EQ(count_in("--epochs 1", "cublas_workspace"), 4 << 20);
  card = "sm=90";
  EXPECT_EQ(count_in("--epochs 1", "cublas_workspace"), 32 << 20);
}

TEST_F(OnACard, TuningMeasuresOnceAndStaysWithinTheLimit) {
  card = "workspace=120";
  expect_cpus_result_on("cudnn", "--memory-limit 30MiB");
  const nlohmann::json measuring = counts();
  EXPECT_LE(measuring.at("peak_bytes"), 30 << 20);
  const std::string first = read("trained");
  EXPECT_LT(count_in("--memory-limit 30MiB", "cuMemAlloc_v2"), 20);
  EXPECT_GT(measuring.at("cuMemAlloc_v2"), 100);
  EXPECT_EQ(read("trained"), first);
}

}  // namespace
}  // namespace convlet::test
