// The PTX that ships, under the interpreter, and the interpreter against faults that are planted.
#include "tests/gpu/doubles/ptx.h"

#include <cstring>

#include "tests/gpu/on_doubles.h"

namespace convlet::test {
namespace {

namespace ptx = gpu_double::ptx;

/// Runs some instructions on two blocks of four threads, and returns the fault. %rd1 points at
/// eight floats of which the last is unwritten, %rd2 at this thread's of all eight, and %rd3 at
/// this thread's of four in shared memory.
std::string fault_of(const std::string& instructions) try {
  const ptx::Module module = ptx::Module::parse(R"(
    .shared .align 4 .b8 slots[16];
    .visible .entry k(
      .param .align 8 .b8 arguments[8]
    )
    {
      ld.param.u64 %rd1, [arguments];
      mov.u32 %r1, %tid.x;
      mad.lo.s32 %r2, %ctaid.x, 4, %r1;
      mul.wide.s32 %rd4, %r2, 4;
      add.s64 %rd2, %rd1, %rd4;
      mul.wide.s32 %rd5, %r1, 4;
      add.s64 %rd3, %rd5, slots;
      setp.eq.s32 %p1, %r1, 0;
      )" + instructions + "\nend:\nret;\n}");
  alignas(16) std::array<float, 8> memory{};
  std::memset(&memory.back(), 0xFF, sizeof(float));
  const float* const start = memory.data();
  ptx::run(module, "k", 2, 4, std::as_bytes(std::span(&start, 1)),
           [&](const void* at, std::size_t bytes) {
             return at >= start &&
                    static_cast<const char*>(at) + bytes <= static_cast<const void*>(start + 8);
           });
  return "";
} catch (const ptx::Fault& fault) {
  return fault.what();
}

TEST(Interpreter, PassesWhatIsRight) {
  EXPECT_EQ(fault_of("st.shared.f32 [%rd3], %f1;\nbar.sync 0;\nld.shared.f32 %f2, [slots];\n"
                     "st.global.f32 [%rd2], %f2;\nld.global.f32 %f2, [%rd2];"),
            "");
}

TEST(Interpreter, CatchesAFaultOfEachKind) {
  const std::vector<std::pair<std::string, std::string>> planted{
      {"sin.approx.f32 %f1, %f1;", "unknown form"},
      {"add.rz.f32 %f1, %f1, %f1;", "unknown form"},
      {"ld.local.f32 %f1, [%rd1];", "unknown form"},
      {"st.global.f32 [%rd2+4], %f1;", "out of bounds"},
      {"st.shared.f32 [%rd3+4], %f1;", "out of bounds"},
      {"ld.param.u32 %r3, [arguments+8];", "out of bounds"},
      {"ld.global.v2.f32 {%f1, %f2}, [%rd1+4];", "out of alignment"},
      {"@%p1 bra end;\nbar.sync 0;", "not every thread"},
      {"@%p1 bra other;\nbar.sync 0;\nbra end;\nother:\nbar.sync 0;", "not every thread"},
      {"ld.shared.f32 %f1, [%rd3];", "unwritten"},
      {"ld.global.f32 %f1, [%rd2];", "unwritten"},
      {"st.shared.f32 [slots], %f1;", "a race"},
      {"st.shared.f32 [%rd3], %f1;\nld.shared.f32 %f2, [slots];", "a race"},
      {"st.shared.f32 [%rd3], %f1;\nbar.sync 0;\nld.shared.f32 %f2, [slots+12];\n"
       "st.shared.f32 [%rd3], %f2;",
       "a race"},
      {"@%p1 st.global.f32 [%rd1], %f1;", "a race"}};
  for (const auto& [instructions, fault] : planted)
    EXPECT_THAT(fault_of(instructions), mentions(fault)) << instructions;
}

class ShippedPtx : public OnDoubles {
 protected:
  void SetUp() override {
    OnDoubles::SetUp();
    if (!kernels_load_on_old_cards()) GTEST_SKIP() << "the interpreter knows only clang's PTX";
    install_driver();
    card = "ptx=1";
  }

  /// What a short run says if every `right` in the PTX is `wrong`.
  Outcome train_with(const std::string& right, const std::string& wrong) {
    std::string text = read(CONVLET_PTX);
    for (std::size_t at = 0; (at = text.find(right, at)) != std::string::npos; at += wrong.size())
      text.replace(at, right.size(), wrong);
    write("planted.ptx", text);
    card = "ptx=2";
    return train("--device cuda --epochs 1 --batch-size 40");
  }
};

TEST_F(ShippedPtx, PassesTheSelfTestInEveryKernel) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "too slow under the sanitizers";
#endif
  install_library("cublas", 13);
  install_library("cudnn", 9);
  const Outcome outcome = run("doctor --self-test");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, mentions("ok  self-test  a test double"));
  const nlohmann::json ran = counts();
  for (const auto& [name, entry] : ptx::Module::parse(read(CONVLET_PTX)).entries)
    EXPECT_TRUE(ran.contains("interpreted " + name)) << name;
}

TEST_F(ShippedPtx, TrainsAsTheCpuDoes) { expect_cpus_result_on("driver"); }

TEST_F(ShippedPtx, FailsWithAFaultPlantedInIt) {
  model = "conv(33,3,padding=1) batchnorm tanh flatten dense";
  EXPECT_THAT(train_with("sqrt.rn", "sqrt.approx").err, mentions("unknown form"));
  EXPECT_THAT(train_with("bar.sync", "// bar.sync").err, matches("a race|unwritten"));
  EXPECT_THAT(train_with("membar.gl", "// membar.gl").err, mentions("a race"));
  EXPECT_THAT(train_with("ld.volatile", "ld").err, mentions("a race"));
  // The probe's good result is remembered, so only `doctor` looks at the numbers again.
  train_with("ex2.approx", "lg2.approx");
  EXPECT_THAT(run("doctor").out, mentions("wrong numbers"));
}

}  // namespace
}  // namespace convlet::test
