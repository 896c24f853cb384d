// No rewrite, fusion or packing changes a result: on random graphs, frozen at random places.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "model/check/trial.h"
#include "runtime/cpu/cpu.h"
#include "runtime/reference/reference.h"
#include "tests/support/files.h"
#include "tests/support/random_graph.h"

namespace convlet::test {
namespace {

TEST(RandomGraphs, GiveTheSameRewrittenFusedAndPacked) {
  const auto cpu = make_cpu_device(2);
  const auto reference = make_reference_device();
  for (int seed = 0; seed < 60; ++seed) {
    const RandomGraph graph(seed, 2);
    const Architecture architecture{{graph.text, "random"}, {1, 6, 5, 2}, 3, graph.frozen};
    for (const Mode mode : {Mode::train, Mode::evaluate, Mode::sample}) {
      Trial plain(architecture, SoftmaxObjective(3), 3, mode, *reference, {.fuse = false});
      Trial fast(architecture, SoftmaxObjective(3), 3, mode, *cpu,
                 {.constant_weights = mode != Mode::train});
      EXPECT_EQ(disagreement(fast, plain.outcome(), 4), "")
          << graph.text << " frozen: " << fmt::format("{}", graph.frozen);
    }
  }
}

}  // namespace
}  // namespace convlet::test
