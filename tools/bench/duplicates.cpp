// Usage: duplicates DATA
// Times what training does to keep duplicates together and to record its split, on growing parts of
// the training split and then on all the data beside the default training run.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>

#include "app/api/access.h"
#include "app/training/partition.h"
#include "convlet/convlet.h"

namespace {

using namespace convlet;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

using Rounds = std::array<double, 5>;

double median(Rounds values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void measure(const std::string& source) {
  const Setup setup = set_up(source);
  const auto split = [&](const Dataset& data) {
    return seconds_of([&] { partition_for(state_of(setup.model), data.impl(), setup.training); });
  };
  fmt::print("| Samples | µs for each |\n|--:|--:|\n");
  for (const std::size_t parts : {8, 4, 2, 1}) {
    std::vector<std::size_t> first(setup.data.size(Split::train) / parts);
    std::iota(first.begin(), first.end(), 0);
    const Dataset part = setup.data.subset(Split::train, first);
    Rounds seconds{};
    for (double& one : seconds) one = split(part);
    fmt::print("| {} | {:.1f} |\n", first.size(), 1e6 * median(seconds) / first.size());
  }

  Rounds seconds{}, shares{};
  for (std::size_t round = 0; round < seconds.size(); ++round) {
    Model model = setup.model;
    seconds[round] = split(setup.data);
    const double whole = seconds_of([&] { train(model, setup.data, setup.training); });
    shares[round] = seconds[round] / (whole - seconds[round]);
  }
  fmt::print("\nOn all the data it takes {:.2f} s, and adds {:.1f}% to training.\n",
             median(seconds), 100 * median(shares));
}

}  // namespace

int main(int argc, char** argv) try {
  measure(argc > 1 ? argv[1] : "mnist");
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
