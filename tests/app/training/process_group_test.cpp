// Several ranks give what one process gives. Threads stand for the ranks here, so no MPI is needed.
#include <condition_variable>
#include <mutex>
#include <thread>

#include "app/api/access.h"
#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

/// Not on std::barrier, which loses wake-ups with MinGW's GCC 12.
struct Meeting {
  explicit Meeting(int size) : values(size) {}

  void wait_for_all() {
    std::unique_lock lock(mutex);
    const std::size_t complete = (arrivals++ / values.size() + 1) * values.size();
    arrived.notify_all();
    arrived.wait(lock, [&] { return arrivals >= complete; });
  }

  std::vector<std::vector<double>> values;
  std::mutex mutex;
  std::condition_variable arrived;
  std::size_t arrivals = 0;
};

class ThreadGroup final : public ProcessGroup {
 public:
  ThreadGroup(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(meeting_.values.size()); }
  void sum(std::span<float> values) override { add_up(values); }
  void sum(std::span<double> values) override { add_up(values); }

  int sums = 0;

 private:
  void add_up(auto values) {
    ++sums;
    meeting_.values[rank_].assign(values.begin(), values.end());
    meeting_.wait_for_all();
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = 0;
      for (const std::vector<double>& theirs : meeting_.values) values[i] += theirs.at(i);
    }
    meeting_.wait_for_all();
  }

  Meeting& meeting_;
  int rank_;
};

void in_group(int size, const std::function<void(ThreadGroup&)>& work) {
  Meeting meeting(size);
  std::vector<std::jthread> ranks;
  ranks.reserve(size);
  for (int rank = 0; rank < size; ++rank)
    ranks.emplace_back([&, rank] {
      ThreadGroup processes(meeting, rank);
      work(processes);
    });
}

class ProcessGroups : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes("d", "train", 75);  // 66 to train on, so the last batch has fewer than 3
    write_stripes("d", "t10k", 11);
    data = Dataset::open("d");
  }

  Model fresh(const std::string& middle = "tanh") const {
    return Model::create("conv(5,3) " + middle + " flatten dropout(0.3) dense", *data);
  }
  static DeviceOptions device(ProcessGroup* processes) {
    return {.name = "cpu", .threads = 1, .processes = processes};
  }
  static TrainOptions recipe(ProcessGroup* processes) {
    return {.epochs = 2,
            .batch_size = 16,
            .optimizer = Optimizer::sgd,
            .momentum = 0.5,
            .augmentation = Augmentation{.shift = 1},
            .class_weights = ClassWeights::balanced,
            .device = device(processes)};
  }
  static auto near(const std::vector<float>& values) {
    return testing::Pointwise(testing::FloatNear(1e-5F), values);
  }

  std::optional<Dataset> data;
};

TEST_F(ProcessGroups, TrainToTheWeightsOfOneProcess) {
  Model alone = fresh();
  const TrainResult expected = train(alone, *data, recipe(nullptr));
  for (const int ranks : {1, 2, 3, 4, 16})
    in_group(ranks, [&](ProcessGroup& processes) {
      Model model = fresh();
      const TrainResult result = train(model, *data, recipe(&processes));
      EXPECT_THAT(state_of(model).values.parameters, near(state_of(alone).values.parameters));
      EXPECT_NEAR(result.epochs[1].loss, expected.epochs[1].loss, 1e-5);
      EXPECT_EQ(result.epochs[1].score, expected.epochs[1].score);
      EXPECT_NEAR(result.epochs[1].validation->loss, expected.epochs[1].validation->loss, 1e-5);
      EXPECT_NEAR(result.test->nll, expected.test->nll, 1e-5);
    });
}

TEST_F(ProcessGroups, TrainAndJudgeTheOtherObjectivesAsOneProcessDoes) {
  for (const ObjectiveKind objective : {ObjectiveKind::multi_label, ObjectiveKind::regression}) {
    data = Dataset::open("d", {.objective = objective});
    const auto loss_with = [&](ProcessGroup* processes) {
      Model model = fresh();
      train(model, *data,
            {.epochs = 2,
             .batch_size = 16,
             .optimizer = Optimizer::sgd,
             .validation_split = 0.2,
             .members = 2,
             .device = device(processes)});
      const Assessment found =
          model.evaluate(*data, {.mc_samples = 3, .device = device(processes)}).metrics;
      return found.nll + found.headline[0].value;
    };
    const double expected = loss_with(nullptr);
    in_group(3,
             [&](ProcessGroup& processes) { EXPECT_NEAR(loss_with(&processes), expected, 1e-4); });
  }
}

TEST_F(ProcessGroups, MakeOneAllReduceAStep) {
  in_group(2, [&](ThreadGroup& processes) {
    Model model = fresh("batchnorm");
    TrainOptions options = recipe(&processes);
    options.epochs = 1;
    options.callbacks.on_start = [&](const TrainStart&) { processes.sums = 0; };
    int steps = 0;
    options.callbacks.on_step = [&](const TrainProgress&) { EXPECT_EQ(processes.sums, ++steps); };
    train(model, *data, options);
    EXPECT_EQ(steps, 5);
  });
}

TEST_F(ProcessGroups, WarnOfBatchNormAndAverageItsStatistics) {
  const auto statistics_after_a_step = [&](ProcessGroup* processes, std::string& warning) {
    Model model = fresh("batchnorm");
    TrainOptions options = recipe(processes);
    options.epochs = 1;
    options.batch_size = 100;
    options.callbacks.on_warning = [&](const std::string& line) {
      // One step leaves the model at chance, which has a warning of its own.
      if (line.find("no better than chance") == std::string::npos) warning = line;
    };
    train(model, *data, options);
    const std::vector<float>& means_first = state_of(model).values.statistics;
    return std::vector(means_first.begin(), means_first.begin() + 5);
  };
  std::string none;
  const std::vector<float> means = statistics_after_a_step(nullptr, none);
  EXPECT_EQ(none, "");
  in_group(4, [&](ProcessGroup& processes) {
    std::string warning;
    EXPECT_THAT(statistics_after_a_step(&processes, warning), near(means));
    EXPECT_THAT(warning, mentions("own rank's share", "split_batchnorm=true"));
  });
}

TEST_F(ProcessGroups, StopTogetherAndResumeToTheSameBytes) {
  std::vector<WeightValues> ends(2);
  for (const bool stops : {false, true})
    in_group(3, [&](ProcessGroup& processes) {
      TrainOptions options = recipe(&processes);
      options.checkpoint.path = stops ? "stopped" : "unbroken";
      int steps = 0;
      options.should_stop = [&] { return stops && processes.rank() == 2 && ++steps == 6; };
      Model model = fresh("batchnorm");
      EXPECT_EQ(train(model, *data, options).interrupted, stops);
      processes.sum(std::span<double>());  // waits for rank 0 to write
      options.checkpoint.resume = true;
      options.device.split_batchnorm = true;
      options.callbacks.on_warning = [](const std::string& line) { ADD_FAILURE() << line; };
      if (stops) train(model = fresh("batchnorm"), *data, options);
      if (processes.rank() == 1) ends[stops ? 1 : 0] = state_of(model).values;
    });
  EXPECT_EQ(ends[0].parameters, ends[1].parameters);
  EXPECT_EQ(ends[0].statistics, ends[1].statistics);
}

TEST_F(ProcessGroups, PredictExactlyAsOneProcess) {
  const Model model = fresh();
  const Model other = fresh("relu");
  const auto predict = [&](ProcessGroup* processes) {
    return model.predict(
        *data,
        {.mc_samples = 4, .device = device(processes), .ensemble = {other}, .keep_samples = true});
  };
  const PredictResult expected = predict(nullptr);
  for (const int ranks : {2, 3, 12})
    in_group(ranks, [&](ProcessGroup& processes) {
      const PredictResult result = predict(&processes);
      EXPECT_TRUE(std::ranges::equal(result.samples.values(), expected.samples.values()));
      EXPECT_TRUE(std::ranges::equal(result.predictions, expected.predictions, {},
                                     &Prediction::probabilities, &Prediction::probabilities));
      EXPECT_EQ(result.predictions[10].mutual_information,
                expected.predictions[10].mutual_information);
      EXPECT_EQ(result.sampling.standard_error, expected.sampling.standard_error);
    });
}

TEST_F(ProcessGroups, RefuseRanksThatDifferOrHaveNothingToDo) {
  in_group(3, [&](ProcessGroup& processes) {
    Model model = fresh();
    TrainOptions options = recipe(&processes);
    options.seed = processes.rank() / 2;
    EXPECT_THAT(error_of([&] { train(model, *data, options); }), mentions("ranks 0 and 2 differ"));
    options.batch_size = 2;
    EXPECT_THAT(failure_of([&] { train(model, *data, options); }),
                fails_for_option("batch_size", "3 ranks"));
  });
}

TEST_F(ProcessGroups, RefuseRanksWithOtherTestImages) {
  write_stripes("d", "t10k", 11, {2, 1, 0});
  const Dataset other = Dataset::open("d");
  in_group(2, [&](ProcessGroup& processes) {
    Model model = fresh();
    const Dataset& mine = processes.rank() == 0 ? *data : other;
    EXPECT_THAT(error_of([&] { train(model, mine, recipe(&processes)); }),
                mentions("differ in the data"));
    EXPECT_THAT(error_of([&] { model.evaluate(mine, {.device = device(&processes)}); }),
                mentions("differ in the images"));
  });
}

TEST_F(ProcessGroups, GatherMoreResultsThanOneMessageHolds) {
  write_stripes("d", "t10k", 16'000);
  const Dataset many = Dataset::open("d");
  const Model model = Model::create("flatten dense", many);
  const PredictResult expected = model.predict(many, {.device = device(nullptr)});
  in_group(3, [&](ProcessGroup& processes) {
    EXPECT_TRUE(std::ranges::equal(model.predict(many, {.device = device(&processes)}).predictions,
                                   expected.predictions, {}, &Prediction::entropy,
                                   &Prediction::entropy));
  });
}

}  // namespace
}  // namespace convlet::test
