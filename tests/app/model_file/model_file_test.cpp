#include "convlet/convlet.h"
#include "model/safetensors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

class ModelFiles : public InFolder {
 protected:
  /// Saves the model with metadata that `change` has edited.
  void save_edited(const std::function<void(Metadata&)>& change) const {
    model.save("unedited");
    Safetensors file("unedited");
    change(file.metadata);
    TensorsToWrite tensors;
    for (const auto& [name, stored] : file.tensors)
      tensors[name] = {stored.shape, [values = file.floats_of(stored)] { return values; }};
    write_safetensors("m.safetensors", file.metadata, tensors);
  }
  static std::string load_error() {
    return error_of([] { Model::load("m.safetensors"); });
  }

  const std::string text = "conv(2,3) batchnorm flatten dense";
  const Model model = Model::create(text, {2, 4, 3}, {"1", "2", "10"});
};

TEST_F(ModelFiles, AreTheSameBytesInMemory) {
  model.save("a.safetensors");
  EXPECT_EQ(model.to_bytes(), read("a.safetensors"));
  EXPECT_EQ(Model::from_bytes(model.to_bytes()).to_bytes(), model.to_bytes());
  EXPECT_THAT(error_of([&] { Model::from_bytes(model.to_bytes().substr(0, 200)); }),
              testing::Not(""));
}

TEST_F(ModelFiles, CanBeAssembledFromTheirParts) {
  ModelParts parts{"foreign", text, model.shape(), model.classes(), model.weights()};
  const Tensor image({1, 2, 4, 3}, std::vector(24, 0.3F));
  EXPECT_EQ(Model::assemble(parts).predict(image).predictions[0].confidence,
            model.predict(image).predictions[0].confidence);
  parts.weights.erase("0.bias");
  EXPECT_THAT(error_of([&] { Model::assemble(parts); }), mentions("foreign", "0.bias"));
}

TEST_F(ModelFiles, SurviveARoundTripByteForByte) {
  model.save("a.safetensors");
  const Model loaded = Model::load("a.safetensors");
  loaded.save("b.safetensors");
  EXPECT_EQ(read("a.safetensors"), read("b.safetensors"));
  EXPECT_EQ(loaded.classes(), model.classes());
  EXPECT_EQ(loaded.shape(), model.shape());
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("."), {}), 2)
      << "a temporary file is left";
}

// The fixture was written by the first release. Never write it again.
TEST_F(ModelFiles, OfFormat1StillOpenWhole) {
  const Model old = Model::load(CONVLET_FIXTURES "/format1.safetensors");
  const Dataset digits = Dataset::open("digits");
  EXPECT_EQ(old.classes()[7], "seven");
  EXPECT_NEAR(old.evaluate(digits).metrics.nll, 0.314866, 1e-5);
  EXPECT_NEAR(old.evaluate(digits, {.split = Split::validation}).metrics.nll, 0.398429, 1e-5);
}

TEST_F(ModelFiles, NeedOnlyTheEntriesThatTheCoreWrites) {
  save_edited([](Metadata& metadata) {
    metadata = {{"convlet_format", "4"},
                {"model", metadata["model"]},
                {"input_shape", "2x4x3"},
                {"classes", R"(["1","2","10"])"},
                {"preprocessing", R"({"pixel_range":[0,1],"mean":[0],"std":[1]})"}};
  });
  EXPECT_EQ(Model::load("m.safetensors").to_bytes(), model.to_bytes());
}

TEST_F(ModelFiles, AreRefusedWhereverTheyAreCut) {
  model.save("whole.safetensors");
  const std::string whole = read("whole.safetensors");
  for (std::size_t size = 1; size < whole.size(); size += 7) {
    write("m.safetensors", whole.substr(0, size));
    ASSERT_THAT(load_error(), mentions("m.safetensors", "cut short")) << size;
  }
}

TEST_F(ModelFiles, WithAFlippedBitNeverCrashOrGiveOtherWeights) {
  model.save("whole.safetensors");
  const std::string whole = read("whole.safetensors");
  const std::size_t first_weight = whole.size() - sizeof(float) * (model.parameter_count() + 4);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << i % 8));
    write("m.safetensors", flipped);
    const std::string error = load_error();
    ASSERT_THAT(error, testing::Not(mentions("\n"))) << i;
    ASSERT_TRUE(i < first_weight || error.find("checksum") != std::string::npos) << i;
    ASSERT_TRUE(error == "no error" || error.starts_with("m.safetensors")) << error;
  }
}

TEST_F(ModelFiles, OfAnotherKindSayWhatToDo) {
  save_edited([](Metadata& metadata) { metadata["convlet_format"] = "999"; });
  EXPECT_THAT(load_error(), mentions("update Convlet"));
  save_edited([](Metadata& metadata) { metadata.clear(); });
  EXPECT_THAT(load_error(), mentions("weights=m.safetensors", "epochs=0"));
  write("m.safetensors", "PK\x03\x04 and the rest of a torch.save archive");
  EXPECT_THAT(load_error(), mentions("pickle", "convlet import m.safetensors"));
  const std::string nested = "{\"a\":" + std::string(65'531, '[');
  write("m.safetensors", std::string("\0\0\1\0\0\0\0\0", 8) + nested);
  EXPECT_THAT(load_error(), mentions("nests too deep"));
}

TEST_F(ModelFiles, WithDamagedRecordsAreRefused) {
  for (const auto& entry : std::vector<std::pair<std::string, std::string>>{
           {"calibration", R"({"temperature":0,"coverage":0.9,"threshold":1,"mc_samples":0})"},
           {"calibration", "[]"},
           {"history", R"([{"loss":"low"}])"},
           {"trained_on", "{"}}) {
    save_edited([&](Metadata& metadata) { metadata.insert(entry); });
    EXPECT_THAT(load_error(), mentions("m.safetensors is damaged", entry.first));
  }
}

TEST_F(ModelFiles, WeightsThatDoNotFitAreListed) {
  model.save("m.safetensors");
  EXPECT_THAT(
      error_of([&] {
        Model::create("conv(2,2) relu flatten dense(4) dense", {2, 4, 3}, {"a", "b"},
                      {.weights = "m.safetensors"});
      }),
      mentions("0.weight is 2x2x3x3, not 2x2x2x2", "4.weight is missing", "1.bias has no layer"));
}

TEST_F(ModelFiles, ForeignWeightsWarnWhenTorchvisionSortsTheClassesOtherwise) {
  save_edited([](Metadata& metadata) { metadata.clear(); });
  const auto warning = [&](const std::vector<std::string>& classes) {
    std::string said;
    Model::create(
        text, model.shape(), classes,
        {.weights = "m.safetensors", .on_warning = [&](const std::string& line) { said = line; }});
    return said;
  };
  EXPECT_THAT(warning({"1", "2", "10"}), mentions("torchvision", "class_names"));
  EXPECT_EQ(warning({"1", "10", "2"}), "");
  EXPECT_EQ(warning({"1", "2", "3"}), "");
}

TEST_F(ModelFiles, ReplaceTheFileBehindALink) {
  if (on_windows) GTEST_SKIP() << "MinGW knows no symbolic links";
  write("real", "old");
  std::filesystem::create_symlink("real", "link");
  model.save("link");
  EXPECT_TRUE(std::filesystem::is_symlink("link"));
  EXPECT_EQ(Model::load("real").text(), model.text());
}

}  // namespace
}  // namespace convlet::test
