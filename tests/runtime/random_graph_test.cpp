// No rewrite, fusion or cache changes a result: on random graphs, frozen at random places.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/api/access.h"
#include "convlet/convlet.h"
#include "model/check/trial.h"
#include "runtime/cpu/cpu.h"
#include "runtime/graph/random.h"
#include "runtime/reference/reference.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

class RandomGraph {
 public:
  RandomGraph(int seed, int channels)
      : random_(seed, RandomStream::Purpose::weights, 0), results_{{"input", channels, true}} {
    add_conv();
    for (int left = 4 + below(7); left > 0; --left) add_any();
    join_unread();
    text += std::array{"", "global_avgpool ", "global_maxpool "}.at(below(3)) +
            std::string("flatten dense");
    const int kept = below(static_cast<int>(weighted_.size()) + 1);
    for (int i = 0; i < std::ssize(weighted_); ++i)
      if (i < kept || below(5) == 0) frozen.push_back(weighted_[i]);
  }

  std::string text;
  std::vector<std::string> frozen;

 private:
  struct Result {
    std::string name;
    int channels;
    bool is_read = false;
  };

  int below(int limit) { return static_cast<int>(random_.uniform() * limit); }
  /// Mostly the last, so that there are chains to fuse.
  Result read_one() {
    Result& result =
        below(4) > 0 ? results_.back() : results_[below(static_cast<int>(results_.size()))];
    result.is_read = true;
    return result;
  }
  void add(const std::string& start, int channels, bool has_weights = false) {
    const std::string name = fmt::format("n{}", count_++);
    text += fmt::format("{}name={}) ", start, name);
    results_.push_back({name, channels});
    if (has_weights) weighted_.push_back(name);
  }
  void add_conv() {
    const int filters = std::array{3, 5, 16}.at(below(3));
    add(fmt::format("conv({},{},padding=same,from={},", filters, 1 + below(3), read_one().name),
        filters, true);
  }
  void add_on(const Result& x, const char* start, bool has_weights = false) {
    add(fmt::format("{}from={},", start, x.name), x.channels, has_weights);
  }
  void join_unread() {
    results_.back().is_read = false;
    std::vector<std::string> names;
    int channels = 0;
    for (const Result& result : results_)
      if (!result.is_read) names.push_back(result.name), channels += result.channels;
    if (names.size() > 1) add(fmt::format("concat({},", fmt::join(names, ",")), channels);
    results_ = {results_.back()};
  }
  void add_any() {
    constexpr std::array plain{"relu(",
                               "relu6(",
                               "hardswish(",
                               "elu(",
                               "dropout(0.25,",
                               "dropout2d(0.25,",
                               "avgpool(3,stride=1,padding=1,count_padding=false,"};
    constexpr std::array weighted{"batchnorm(", "batchnorm(eps=0.01,", "scale(bias=true,",
                                  "layernorm(eps=0.01,"};
    switch (below(7)) {
      case 0: return add_conv();
      case 1: return add_on(read_one(), plain.at(below(plain.size())));
      case 2: return add_on(read_one(), weighted.at(below(weighted.size())), true);
      case 3:
        add_on(read_one(), "relu(");
        results_.back().is_read = true;
        if (below(3) == 0) add_on(results_.back(), "dropout(0.25,"), results_.back().is_read = true;
        return add_on(results_.back(), "maxpool(3,stride=1,padding=1,");
      case 4:
        join_unread();
        text += "relu maxpool(2,padding=same) ";
        return add("relu6(", std::exchange(results_, {}).back().channels);
      default: {
        const Result a = read_one(), b = read_one();
        if (a.channels != b.channels)
          return add(fmt::format("concat({},{},", a.name, b.name), a.channels + b.channels);
        // Products of products grow so fast that training diverges.
        const bool multiplies = below(2) == 1 && !std::exchange(has_product_, true);
        return add(fmt::format("{}({},{},", multiplies ? "multiply" : "add", a.name, b.name),
                   a.channels);
      }
    }
  }

  RandomStream random_;
  std::vector<Result> results_;
  std::vector<std::string> weighted_;
  int count_ = 0;
  bool has_product_ = false;
};

TEST(RandomGraphs, GiveTheSameRewrittenFusedAndPacked) {
  const auto cpu = make_cpu_device(2);
  const auto reference = make_reference_device();
  for (int seed = 0; seed < 60; ++seed) {
    const RandomGraph graph(seed, 2);
    const Architecture architecture{{graph.text, "random"}, {1, 6, 5, 2}, 3, graph.frozen};
    for (const Mode mode : {Mode::train, Mode::evaluate, Mode::sample}) {
      Trial plain(architecture, TrialCase::objective(), 3, mode, *reference, {.fuse = false});
      Trial fast(architecture, TrialCase::objective(), 3, mode, *cpu,
                 {.constant_weights = mode != Mode::train});
      EXPECT_EQ(disagreement(fast, plain.outcome(), 4), "")
          << graph.text << " frozen: " << fmt::format("{}", graph.frozen);
    }
  }
}

using CachedFeatures = InFolder;

/// The reference device keeps no features. Returns whether the CPU did.
bool expect_the_same_with_features(const std::string& text, const std::vector<std::string>& frozen,
                                   const Dataset& data) {
  bool cached = false;
  const auto train_on = [&](const char* device, Model& model) {
    model.freeze(frozen);
    TrainOptions options{.epochs = 1,
                         .batch_size = 8,
                         .optimizer = Optimizer::sgd,
                         .learning_rate = 0.01,
                         .device = {.name = device}};
    options.callbacks.on_progress = [&](const LoadProgress& /*progress*/) { cached = true; };
    return train(model, data, options);
  };
  Model plain = Model::create(text, data), fast = plain;
  const TrainResult expected = train_on("reference", plain), actual = train_on("cpu", fast);
  SCOPED_TRACE(fmt::format("{} frozen: {}", text, frozen));
  EXPECT_NEAR(actual.epochs[0].loss, expected.epochs[0].loss, 1e-4);
  EXPECT_NEAR(actual.test.value().nll, fast.evaluate(data, {.mc_samples = 0}).metrics.nll, 1e-5);
  EXPECT_THAT(state_of(fast).values.parameters,
              testing::Pointwise(testing::FloatNear(1e-4F), state_of(plain).values.parameters));
  return cached;
}

TEST_F(CachedFeatures, ChangeNothingOnRandomGraphs) {
  write_stripes("d", "train", 18);
  write_stripes("d", "test", 6);
  const Dataset data = Dataset::open("d");
  int cached = 0;
  for (int seed = 100; seed < 150; ++seed) {
    const RandomGraph graph(seed, 1);
    cached += expect_the_same_with_features(graph.text, graph.frozen, data) ? 1 : 0;
  }
  EXPECT_GT(cached, 8);
  EXPECT_TRUE(expect_the_same_with_features(
      "conv(4,3) relu dropout(0.25) maxpool(3,stride=1,padding=1) flatten dense", {"backbone"},
      data));
}

}  // namespace
}  // namespace convlet::test
