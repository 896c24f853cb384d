// Convlet's own declarations against NVIDIA's real headers, and, where they are installed, against
// the real libraries. None of this needs a GPU.
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>

#include <climits>
#include <fstream>
#include <regex>
#include <type_traits>

#include "model/check/layer_cases.h"
#include "runtime/cuda/cudnn.h"
#include "runtime/reference/reference.h"
#include "runtime/system/environment.h"
#include "runtime/system/shared_library.h"
#include "tests/gpu/on_doubles.h"

namespace convlet::test {
namespace {

using cuda::CudnnAlgorithm;
using cuda::DevicePointer;
using cuda::Handle;

/// Whether a value of one type can be passed where the other is expected.
template <class Ours, class Theirs>
constexpr bool passes_as() {
  if constexpr (std::is_same_v<Ours, cuda::Handle>)
    return std::is_pointer_v<Theirs>;
  else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>)
    return std::is_same_v<Ours, Theirs> ||
           passes_as<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  else if constexpr (std::is_same_v<Ours, cuda::CudnnAlgorithm>)
    return sizeof(Ours) == sizeof(Theirs) && offsetof(Ours, status) == offsetof(Theirs, status) &&
           offsetof(Ours, determinism) == offsetof(Theirs, determinism) &&
           offsetof(Ours, math_type) == offsetof(Theirs, mathType);
  else if constexpr (std::is_enum_v<Theirs>)
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  else
    return std::is_same_v<Ours, Theirs>;
}

template <class... Ours, class Status, class... Theirs>
constexpr bool declared_alike(Status (* /*function*/)(Theirs...), std::tuple<Ours...>* /*ours*/) {
  return passes_as<int, Status>() && (passes_as<Ours, Theirs>() && ...);
}

#define CHECK_FUNCTION(symbol, ...)                                                          \
  static_assert(                                                                             \
      declared_alike(decltype(&::symbol){}, static_cast<std::tuple<__VA_ARGS__>*>(nullptr)), \
      #symbol);
CONVLET_DRIVER_FUNCTIONS(CHECK_FUNCTION)
CONVLET_GRAPH_FUNCTIONS(CHECK_FUNCTION)
CONVLET_CUBLAS_FUNCTIONS(CHECK_FUNCTION)
CONVLET_CUDNN_FUNCTIONS(CHECK_FUNCTION)
static_assert(std::is_same_v<decltype(cudnnGetCudartVersion), std::size_t()>);
static_assert(std::is_same_v<decltype(cudnnGetErrorString), const char*(cudnnStatus_t)>);

#define CHECK_CONSTANT(ours, theirs, value) \
  static_assert(cuda::ours == static_cast<int>(theirs), #theirs);
CONVLET_CONSTANTS(CHECK_CONSTANT)

class RealLibraries : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    const auto folders = cuda::library_folders();
    const auto all_cublas = cuda::find_installs(folders, "cublas");
    const auto all_cudnn = cuda::find_installs(folders, "cudnn");
    if (all_cublas.empty() || all_cudnn.empty())
      GTEST_SKIP() << "no real cuBLAS and cuDNN are installed";
    cublas = all_cublas[0].path;
    cudnn = all_cudnn[0].path;
  }

  std::string cublas;
  std::string cudnn;
};

TEST(RealDriver, HasEverySymbol) {
  if (!std::filesystem::exists(CONVLET_DRIVER_STUB))
    GTEST_SKIP() << "no toolkit's stub of the driver is installed";
  EXPECT_TRUE(cuda::Driver::load(CONVLET_DRIVER_STUB).has_graphs);
}

TEST_F(RealLibraries, HaveEverySymbolAndAcceptEveryDescriptor) {
  EXPECT_THAT(cuda::Cublas::load(cublas).version, matches("^1[1-3]\\..*"));
  const cuda::Cudnn api = cuda::Cudnn::load(cudnn);
  const auto output_size = reinterpret_cast<int (*)(void*, void*, void*, int*, int*, int*, int*)>(
      SharedLibrary(cudnn).symbol("cudnnGetConvolution2dForwardOutputDim"));

  const auto device = make_reference_device();
  int checked = 0;
  for (const TrialCase& layers : layer_cases) {
    const Trial trial(layers, Mode::evaluate, *device);
    for (const Step& step : trial.plans[0].steps) {
      const auto conv = cuda::ConvProblem::of(step.problem);
      if (!conv || conv->dense) continue;
      const auto& [down, across] = conv->conv.window;
      // cuDNN is offered only what is padded alike on both sides.
      if (down.pad_before != down.pad_after || across.pad_before != across.pad_after) continue;
      const int layout = checked % 2 == 0 ? cuda::cudnn_channels_last : cuda::cudnn_channels_first;
      const cuda::CudnnDescriptors d(api, *conv, layout, cuda::cudnn_fma_math);
      TensorType y;
      ASSERT_EQ(output_size(d.conv.get(), d.x.get(), d.w.get(), &y.n, &y.c, &y.h, &y.w), 0)
          << layers.name;
      EXPECT_EQ(y, conv->y) << layers.name;
      ++checked;
    }
  }
  EXPECT_GT(checked, 40);
}

TEST_F(RealLibraries, DoctorNamesAPartThatIsMissingOrCutShort) {
  const std::vector<std::string> parts = cuda::parts_of(cudnn);
  const auto copy_of = [](const std::filesystem::path& file) { return "broken" / file.filename(); };
  const auto link = [&](const std::string& file) {
    std::filesystem::create_symlink(file, copy_of(file));
  };
  std::filesystem::create_directory("broken");
  link(cudnn);
  for (const std::string& part : parts) link(part);
  const auto doctor = [] {
    const Outcome outcome = convlet_run("doctor", "CONVLET_CUDA_PATH=broken");
    EXPECT_EQ(outcome.status, 0);
    return outcome.out;
  };
  if (cudnn.ends_with(".9")) {  // version 8 loads only with its cuBLAS
    EXPECT_THAT(doctor(), mentions("ok  cudnn"));
  }

  for (const std::string& part : parts) {
    const std::string name = copy_of(part).filename().string();
    std::filesystem::remove(copy_of(part));
    EXPECT_THAT(doctor(), mentions(name + " is missing"));
    std::string start(1 << 20, '\0');
    std::ifstream(part, std::ios::binary).read(start.data(), std::ssize(start));
    write(copy_of(part), start);
    EXPECT_THAT(doctor(), mentions(name + " is cut short"));

    write_stripes("d", "train", 9);
    EXPECT_EQ(convlet_run("train d --epochs 1 --model 'flatten dense'",
                          "CONVLET_CUDA_DISABLE= CONVLET_CUDA_PATH=broken")
                  .status,
              0);
    std::filesystem::remove(copy_of(part));
    link(part);
  }
}

using Ptx = InFolder;

TEST_F(Ptx, PassesPtxasForOldAndNewCards) {
  if (on_windows || !std::filesystem::exists(CONVLET_PTXAS))
    GTEST_SKIP() << "ptxas is not installed";
  ASSERT_EQ(std::system("'" CONVLET_PTXAS "' --help >help.txt"), 0);
  for (const std::string target : {"sm_50", "sm_53", "sm_61", "sm_75", "sm_90", "sm_120"}) {
    if (read("help.txt").find("'" + target + "'") == std::string::npos) {
      EXPECT_NE(environment("CI"), "true") << "this ptxas does not know " << target;
      continue;
    }
    const std::string command =
        fmt::format("'{}' -v -arch {} --warning-as-error '{}' -o cubin 2>report.txt", CONVLET_PTXAS,
                    target, CONVLET_PTX);
    ASSERT_EQ(std::system(command.c_str()), 0) << target << read("report.txt");
    const std::string report = read("report.txt");
    const std::regex usage(
        R"(properties for (\w+)\s+(\d+) bytes stack frame.*\n.*Used (\d+) registers)");
    int kernels = 0;
    for (std::sregex_iterator found(report.begin(), report.end(), usage), end; found != end;
         ++found, ++kernels) {
      const std::string name = (*found)[1];
      SCOPED_TRACE(fmt::format("{} on {}", name, target));
      // A kernel with a stack has lost registers to memory. The large tiles may lose a few, to fit
      // two blocks on a multiprocessor. Before sm_70 they also park their 64 sums there at the end.
      const bool is_large = name.ends_with("_square") || name.ends_with("_narrow");
      EXPECT_LE(std::stoi((*found)[2]), !is_large                          ? 0
                                        : std::stoi(target.substr(3)) < 70 ? 4 * 64 + 48
                                                                           : 48);
      if (target == "sm_53" || name != "convlet_conv_grad_weight_narrow") {
        EXPECT_LE(std::stoi((*found)[3]), 128);
      }
    }
    EXPECT_GT(kernels, 40);
  }
}

TEST(Divisor, DividesExactly) {
  for (const int divisor : {1, 2, 3, 7, 10, 64, 641, 65'537, 1'000'000'007})
    for (const int n : {0, 1, divisor - 1, divisor, divisor + 1, 123'456'789, INT_MAX})
      EXPECT_THAT(cuda::Divisor(divisor).divide(n), testing::FieldsAre(n / divisor, n % divisor));
}

}  // namespace
}  // namespace convlet::test
