// Runs everything that starts threads. ThreadSanitizer fails the program if it sees a race.
#include <fmt/core.h>

#include <numeric>

#include "app/samples/picture.h"
#include "convlet/convlet.h"
#include "runtime/cpu/thread_pool.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

using Races = InFolder;

TEST_F(Races, ThePoolHandsPlainMemoryFromJobToJob) {
  cpu::ThreadPool pool(4);
  std::vector<int> counts(16);
  for (int job = 0; job < 200; ++job) {
    pool.for_each(16, [&](int task, int /*thread*/) {
      ++counts[(task + job) % 16];
      std::this_thread::yield();  // or on few cores the caller would take every task
    });
    if (job % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));  // helpers sleep
  }
  EXPECT_THAT(counts, testing::Each(200));
}

TEST_F(Races, DecodingAndLoadingAheadGiveOneThreadsResult) {
  for (int i = 0; i < 96; ++i) {
    Pixels pixels(std::size_t{24} * 24);
    std::iota(pixels.begin(), pixels.end(), i % 2 * 100 + i);
    write(fmt::format("photos/{}/{}.png", i % 2, i), encode_png({{1, 24, 24}, pixels}));
  }
  const auto loss_with = [](int threads) {
    DatasetOptions reading{.shape = ImageShape{1, 16, 16}};
    reading.threads = threads;
    reading.max_memory = 0;  // so that batches are read from the scratch file
    const Dataset data = Dataset::open("photos", reading);
    Model model = Model::create("flatten dense", data);
    TrainOptions options{.epochs = 2, .batch_size = 8};
    options.augmentation = Augmentation{.flip = true};
    options.device = {.name = "cpu", .threads = threads};
    return train(model, data, options).epochs.back().loss;
  };
  EXPECT_NEAR(loss_with(4), loss_with(1), 1e-5);
}

}  // namespace
}  // namespace convlet::test
