// Watch the planner give up algorithms as the workspace shrinks. Nothing is run.
#include <convlet/convlet.h>

#include <cstdio>

int main() {
  const auto model = convlet::Model::create(
      "conv(64,1) relu conv(64,3,padding=1,name=watched) global_avgpool flatten dense", {3, 16, 16},
      {"cat", "dog"});
  bool all_fit = true;
  std::printf("%12s  %-16s%-16s%s\n", "limit", "forward", "weight gradient", "input gradient");
  for (const std::size_t kibibytes : {8192, 2048, 1024, 512, 256, 0}) {
    std::printf("%8zu KiB  ", kibibytes);
    const auto plan = model.explain({.device = {.threads = 2, .workspace_limit = kibibytes << 10}});
    for (const auto& step : plan.steps) {
      if (step.layer == "watched" && step.op.starts_with("conv"))
        std::printf("%-16s", step.kernel.c_str());
      all_fit = all_fit && step.workspace_bytes <= kibibytes << 10;
    }
    std::puts("");
  }
  return all_fit ? 0 : 1;
}
