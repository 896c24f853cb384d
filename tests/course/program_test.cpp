#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>

#include "tests/course/twins.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

class TinyProgram : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_split("train", test_batch);
    write_split("t10k", test_batch);
  }

  static void write_split(const std::string& name, const core::Samples& samples) {
    const std::uint32_t count = samples.size();
    write(name + "-images-idx3-ubyte",
          idx({count, 28, 28}, {samples.pixels.begin(), samples.pixels.end()}));
    write(name + "-labels-idx1-ubyte",
          idx({count}, {samples.labels.begin(), samples.labels.end()}));
  }

  /// Returns all that it printed.
  static std::string run(const std::string& arguments, int expected_status) {
    const std::string command = "'" TINY_RUNTIME_PROGRAM "' " + arguments + " >printed 2>&1";
    const int status = std::system(command.c_str());
    EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == expected_status) << read("printed");
    return read("printed");
  }

  static std::string error() { return run(". out.safetensors", 1); }

  const core::Samples test_batch = core::Samples::test_digits().batches(50)[0];
};

TEST_F(TinyProgram, LearnsDigitsAndSavesAModelThatTheRealRuntimeOpens) {
  write_split("train", core::Samples::training_digits().batches(320)[0]);
  const std::string printed = run(". out.safetensors", 0);

  EXPECT_THAT(read("out.safetensors"), mentions(R"(\"background\":\"dark\")"));
  const core::Model real = core::Model::load("out.safetensors");
  const auto predictions = real.predict(test_batch.images()).predictions;
  tiny::Model twin = tiny_twin(real);
  const tiny::Dataset data = tiny_dataset(test_batch);
  int correct = 0;
  for (int i = 0; i < data.shape.n; ++i) {
    EXPECT_THAT(tiny::predict(twin, data.image(i))[0],
                testing::Pointwise(testing::FloatNear(1e-5), predictions[i].probabilities));
    if (predictions[i].class_index == data.labels[i]) ++correct;
  }
  const int percent = 100 * correct / data.shape.n;
  EXPECT_GE(percent, 70);
  EXPECT_THAT(printed, mentions("test accuracy " + std::to_string(percent) + "%"));
  EXPECT_GT(real.predict(test_batch.images(), {.mc_samples = 5}).predictions[0].mutual_information,
            0);
}

TEST_F(TinyProgram, TakesOtherSizesAndClasses) {
  for (const std::string split : {"train", "t10k"}) {
    write(split + "-images-idx3-ubyte", idx({2, 17, 22}, std::string(2 * 17 * 22, 'x')));
    write(split + "-labels-idx1-ubyte", idx({2}, "\x01\x0B"));
  }
  run(". out.safetensors", 0);
  const core::Model real = core::Model::load("out.safetensors");
  EXPECT_EQ(real.shape(), (ImageShape{1, 17, 22}));
  EXPECT_EQ(real.classes(), 12);
}

TEST_F(TinyProgram, NamesAFileThatIsMissingOrGzipped) {
  const std::string name = "t10k-labels-idx1-ubyte", packed = gzipped(read(name));
  write(name, packed);
  EXPECT_THAT(error(), mentions(name, "gunzip"));
  std::filesystem::remove(name);
  EXPECT_THAT(error(), mentions("cannot open", name));
  std::filesystem::create_directory(name);
  EXPECT_THAT(error(), mentions("cannot open", name));
  std::filesystem::remove(name);
  write(name + ".gz", packed);
  EXPECT_THAT(error(), mentions(name, "gunzip"));
  EXPECT_FALSE(std::filesystem::exists("out.safetensors"));
}

TEST_F(TinyProgram, NamesADamagedFile) {
  const std::string name = "train-images-idx3-ubyte", whole = read(name);
  for (const std::string& content : {std::string(), whole.substr(0, 9), whole.substr(0, 5000),
                                     whole + "x", std::string("<html>"), idx({0, 28, 28}, ""),
                                     idx({~0U, ~0U, ~0U}, "x"), read("train-labels-idx1-ubyte")}) {
    write(name, content);
    EXPECT_THAT(error(), mentions(name, "damaged"));
  }
}

TEST_F(TinyProgram, RefusesFilesThatDoNotFitTheNetworkOrEachOther) {
  write("t10k-images-idx3-ubyte", idx({50, 20, 20}, std::string(50 * 20 * 20, 'x')));
  EXPECT_THAT(error(), mentions("sizes differ"));
  write("train-images-idx3-ubyte", idx({50, 15, 28}, std::string(50 * 15 * 28, 'x')));
  EXPECT_THAT(error(), mentions("16 to 256"));
  write("train-labels-idx1-ubyte", idx({1}, "x"));
  EXPECT_THAT(error(), mentions("numbers of images and of labels differ"));
}

TEST_F(TinyProgram, RefusesAnUnwritableOutputBeforeItTrains) {
  EXPECT_EQ(run(". missing/out.safetensors", 1), "error: cannot write missing/out.safetensors\n");
  EXPECT_THAT(run(".", 1), mentions("usage"));
}

TEST_F(TinyProgram, DoesNotSaveOverItsInput) {
  const std::string name = "train-images-idx3-ubyte", images = read(name);
  EXPECT_THAT(run(". " + name, 1), mentions("must end in .safetensors"));
  EXPECT_EQ(read(name), images);
}

}  // namespace
}  // namespace convlet::test
