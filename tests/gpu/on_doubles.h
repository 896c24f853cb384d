#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "app/api/access.h"
#include "runtime/cuda/installs.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {

/// Runs the real program, which finds the doubles by its own search.
class OnDoubles : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes("d", "train", 45);
    write_stripes("d", "t10k", 7);
  }

  static void install(const std::filesystem::path& path, const char* library) {
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::copy_file(library, path);
  }
  static void install_driver(const std::string& folder = "gpu") {
    install(folder + "/" + cuda::driver_name, DOUBLE_driver);
  }
  static void install_library(const std::string& name, int major,
                              const std::string& folder = "gpu") {
    const std::string path = folder + "/" + cuda::library_file(name, major);
    install(path, name == "cublas" ? DOUBLE_cublas : DOUBLE_cudnn);
    for (const std::string& part : cuda::parts_of(path)) install(part, DOUBLE_part);
  }
  static void install_all() {
    install_driver();
    install_library("cublas", 13);
    install_library("cudnn", 9);
  }
  static std::string installed(const std::string& name, int major) {
    return "gpu/" + cuda::library_file(name, major);
  }
  static std::string here() { return std::filesystem::current_path().string(); }

  Outcome run(const std::string& arguments) const {
    return convlet_run(arguments, fmt::format("CONVLET_CUDA_DISABLE= CONVLET_CUDA_PATH=gpu "
                                              "CONVLET_LONG_JOBS={:d} CONVLET_DOUBLE={} {}",
                                              jobs_are_long, card, variables));
  }
  Outcome train(const std::string& flags = "") const {
    return run(
        fmt::format("train d --model '{}' --epochs 2 --batch-size 16 --optimizer sgd --momentum "
                    "0.5 --lr 0.05 --json -o trained {}",
                    model, flags));
  }

  static nlohmann::json counts() { return nlohmann::json::parse(read("counts.json")); }

  static void expect_same_weights(const std::string& file, const std::string& other) {
    const Model a = Model::load(file);
    const Model b = Model::load(other);
    EXPECT_THAT(state_of(a).values.parameters,
                testing::Pointwise(testing::FloatNear(2e-5F), state_of(b).values.parameters));
    EXPECT_THAT(state_of(a).values.statistics,
                testing::Pointwise(testing::FloatNear(2e-5F), state_of(b).values.statistics));
  }

  /// Trains on the CPU, then wherever the program chooses. Returns what the second run said.
  std::string expect_cpus_result_on(const std::string& rung, const std::string& flags = "") const {
    EXPECT_EQ(train("--device cpu -o on_cpu").status, 0);
    const Outcome outcome = train(flags);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    if (outcome.status != 0) return outcome.err;
    EXPECT_EQ(outcome.json().at("rung"), rung) << outcome.err;
    expect_same_weights("trained", "on_cpu");
    if (rung != "cpu") {
      EXPECT_EQ(counts().at("leaks"), 0);
    }
    return outcome.err;
  }

  /// What `doctor` says is wrong with one thing, and its fix.
  std::string complaint(const std::string& name) const {
    const Outcome outcome = run("doctor --json");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const nlohmann::json json = outcome.json();
    std::string text;
    for (const nlohmann::json& check : json.at("checks"))
      if (check.at("name") == name && check.at("ok") == false)
        text += fmt::format("{} FIX: {}\n", check.at("detail").get<std::string>(),
                            check.at("fix").get<std::string>());
    return text;
  }

  /// nvcc's kernels start at sm_75.
  static bool kernels_load_on_old_cards() {
    return read(CONVLET_PTX).find(".target sm_30") != std::string::npos;
  }

  bool jobs_are_long = true;  // or no test could afford to reach the card, and its tuner
  std::string card;           // settings of the doubles
  std::string variables;      // more of the environment
  std::string model =
      "conv(6,3,padding=1) batchnorm relu residual(conv(6,3,padding=1,groups=2) gelu) maxpool(2) "
      "dropout2d(0.2) "
      "conv(5,2) tanh flatten dropout(0.3) dense";
};

/// With every library installed.
class OnACard : public OnDoubles {
 protected:
  void SetUp() override {
    OnDoubles::SetUp();
    install_all();
  }

  std::string first_conv(const std::string& flags) const {
    return run("explain 'conv(4,3) flatten dense' --batch-size 4 --json " + flags)
        .json()
        .at("steps")
        .at(1)
        .at("kernel");
  }
  long count_in(const std::string& flags, const std::string& what) const {
    EXPECT_EQ(train(flags).status, 0);
    return counts().value(what, 0L);
  }

  /// 16 images take 3 MiB of activations.
  const std::string wide_model = "conv(8,1,padding=20) relu dropout(0.3) avgpool(16) flatten dense";
};

}  // namespace convlet::test
