#include <stb_image_write.h>

#include <algorithm>
#include <fstream>

#include "app/samples/picture.h"
#include "runtime/system/os_file.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

class CommandLine : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes("d", "train", 200);
    write_stripes("d", "t10k", 9);
  }

  static Outcome train_small(const std::string& flags = "", const std::string& prefix = "") {
    return convlet_run(
        "train d --model 'flatten dropout(0.2) dense' --batch-size 8 --epochs 3 " + flags, prefix);
  }

  static void expect_one_line(const Outcome& outcome, int status, const std::string& cause) {
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(outcome.err, testing::AllOf(testing::StartsWith("error: "), mentions(cause)));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_EQ(outcome.out, "");
  }
};

TEST_F(CommandLine, TrainKeepsResultsAndProgressApart) {
  const Outcome plain = train_small();
  EXPECT_EQ(plain.status, 0);
  EXPECT_THAT(plain.out, mentions("test accuracy 100.00%", "saved model.safetensors"));
  EXPECT_THAT(plain.err, mentions("device  cpu", "179 training, 21 validation", "epoch 3/3"));
  EXPECT_THAT(plain.err, testing::Not(mentions("\r")));

  const Outcome quiet = train_small("--json --quiet");
  EXPECT_EQ(quiet.err, "");
  const nlohmann::json json = quiet.json();
  EXPECT_EQ(json.at("device"), "cpu");
  EXPECT_EQ(json.at("classes"), (std::vector<std::string>{"0", "1", "2"}));
  EXPECT_EQ(json.at("parameters"), 195);
  EXPECT_EQ(json.at("test").at("accuracy"), 1);
  for (const char* key : {"loss", "accuracy", "seconds", "images_per_second"})
    EXPECT_GT(json.at("epochs").at(2).at(key), 0);
}

TEST_F(CommandLine, ATerminalGetsAProgressBar) {
  if (on_windows || !std::filesystem::exists("/usr/bin/script"))
    GTEST_SKIP() << "no `script` to make a terminal";
  // A run that outlasts the bar's first delay on any machine, and Ctrl-C typed once it shows.
  convlet_run("",
              "(for _ in $(seq 600); do grep -qs ' left' screen.txt && break; sleep 0.1; done; "
              "printf '\\3') | TERM=xterm script -qfec \"" CONVLET_EMULATOR " '" CONVLET_PROGRAM
              "' train digits --model 'flatten dense' --epochs 9999\" screen.txt >/dev/null; :");
  const std::string screen = read("screen.txt");
  EXPECT_THAT(screen, matches("\repoch [0-9]+/9999 \\[[#.]+\\] loss .* images/s .* left"));
  EXPECT_THAT(screen, mentions("--resume"));
}

TEST_F(CommandLine, ThreadsFollowTheAffinityMask) {
  if (on_windows || !std::filesystem::exists("/usr/bin/taskset")) GTEST_SKIP() << "no `taskset`";
  const std::string one_core =
      R"(taskset -c $(grep -oP 'Cpus_allowed_list:\s*\K\d+' /proc/self/status))";
  EXPECT_THAT(train_small("--device cpu", one_core).err, mentions(" 1 thread)"));
}

TEST_F(CommandLine, PredictWritesCsvInWhichNamesStayText) {
  train_small("--class-names '=1+1, say \"hi\",-3'");
  std::array<std::uint8_t, 64> pixels{};
  std::fill_n(pixels.begin(), 8, 200);
  stbi_write_png("@a,b.png", 8, 8, 1, pixels.data(), 0);
  EXPECT_THAT(
      convlet_run("predict model.safetensors @a,b.png").out,
      testing::StartsWith(
          "input,class,confidence,p_=1+1,\"p_say \"\"hi\"\"\",p_-3\n\"'@a,b.png\",'=1+1,0."));

  EXPECT_EQ(convlet_run("predict model.safetensors d @a,b.png --mc-samples 9 -o out.csv").out, "");
  const std::string csv = read("out.csv");
  EXPECT_THAT(csv,
              mentions("input,class,confidence,std,entropy,mutual_information,variation_ratio,p_",
                       "\nd[8],-3,"));
  EXPECT_EQ(std::ranges::count(csv, '\n'), 11);
  EXPECT_EQ(
      convlet_run("predict model.safetensors d --json").json().at("predictions").at(0).at("class"),
      "=1+1");
}

TEST_F(CommandLine, EvaluateShowsTheSinglePassBesideMcDropout) {
  const nlohmann::json trained = train_small("--json --class-names ant,bee,cat").json();
  const nlohmann::json json =
      convlet_run("evaluate model.safetensors d --mc-samples 20 --json").json();
  EXPECT_EQ(json.at("single_pass").at("nll"), trained.at("test").at("loss"));
  EXPECT_NE(json.at("nll"), json.at("single_pass").at("nll"));
  EXPECT_EQ(json.at("accuracy"), 1);
}

TEST_F(CommandLine, ExplainTakesAModelOrAFile) {
  const nlohmann::json json =
      convlet_run("explain small-cnn --json --device cpu --batch-size 2").json();
  const nlohmann::json& conv = json.at("steps").at(1);
  EXPECT_EQ(conv.at("op"), "conv+maxpool+relu");
  EXPECT_EQ(conv.at("shape"), (std::vector{2, 32, 13, 13}));
  EXPECT_EQ(conv.at("flops"), 2 * 2 * 26 * 26 * 32 * 9);
  EXPECT_GT(conv.at("workspace_bytes"), 0);
  EXPECT_GT(json.at("peak_bytes"), conv.at("bytes"));
  train_small("-o trained");
  EXPECT_THAT(convlet_run("explain trained --task mc-dropout").out,
              mentions("195 parameters", "runs once"));
}

TEST_F(CommandLine, ThereAreThingsToLookAt) {
  const std::string model =
      "--model 'conv(20,3) relu conv(2,3) flatten dense' --optimizer sgd --json ";
  const double loss = train_small(model + "--device reference").json().at("test").at("loss");
  EXPECT_NEAR(train_small(model + "--no-fuse").json().at("test").at("loss"), loss, 1e-4);
  EXPECT_THAT(convlet_run("explain model.safetensors").out, mentions("+"));
  EXPECT_THAT(convlet_run("explain model.safetensors --no-fuse --svg plan.svg").out,
              testing::AllOf(mentions("backward, as derived"), testing::Not(mentions("+"))));
  EXPECT_THAT(read("plan.svg"), mentions("conv_grad_weight", R"(<rect class="workspace")",
                                         R"(<path class="backward")"));
  EXPECT_EQ(convlet_run("gradcheck model.safetensors --json").json().at("tensors").size(), 6);

  const auto cells = [](const std::string& arguments) {
    EXPECT_EQ(convlet_run("show model.safetensors -o p.png " + arguments).status, 0);
    const nlohmann::json shape = convlet_run("data p.png --json").json().at("shape");
    return std::pair(shape[1].get<int>() / 58, shape[2].get<int>() / 58);
  };
  EXPECT_EQ(cells(""), std::pair(2, 16));
  EXPECT_EQ(cells("--layer 2"), std::pair(2, 16));
  EXPECT_EQ(cells("--activations d --index 8"), std::pair(4, 16));
  expect_one_line(convlet_run("show model.safetensors --layer 1"), 1,
                  "no conv or dense layer named '1'");
}

TEST_F(CommandLine, BenchTimesEveryStepOfEachTask) {
  const nlohmann::json json =
      convlet_run("bench 'flatten dropout(0.5) dense' d --seconds 0 --mc-samples 7 --json").json();
  EXPECT_GT(json.at("peak_flops"), 0);
  for (const char* task : {"train", "predict", "mc_dropout"}) {
    EXPECT_GT(json.at(task).at("images_per_second"), 0);
    for (const nlohmann::json& step : json.at(task).at("steps")) EXPECT_GT(step.at("seconds"), 0);
  }
  EXPECT_EQ(json.at("mc_dropout").at("steps").at(3).at("flops"), 7 * 2 * 128 * 64 * 3);
}

TEST_F(CommandLine, WeightsBringTheirModelAlong) {
  train_small();
  EXPECT_EQ(convlet_run("train d --weights model.safetensors --epochs 0 -o copy --json")
                .json()
                .at("parameters"),
            195);
  const std::string rows = convlet_run("predict model.safetensors d").out;
  EXPECT_THAT(rows, mentions("\nd[8],2,"));
  EXPECT_EQ(convlet_run("predict copy d").out, rows);
}

TEST_F(CommandLine, DarkOnLightIsNoticedAndCanBeInverted) {
  convlet_run("train digits --model 'flatten dense' --epochs 2");
  Pixels paper(std::size_t{56} * 56, 120);  // in dim light
  for (int y = 10; y < 46; ++y) std::fill_n(&paper[y * 56 + 27], 4, 10);
  write("one.png", encode_png({{1, 56, 56}, paper}));
  EXPECT_THAT(convlet_run("predict model.safetensors one.png --no-centring").err,
              mentions("one.png is dark on light", "add --invert"));
  const Outcome inverted =
      convlet_run("predict model.safetensors one.png --no-centring --invert -q");
  EXPECT_THAT(inverted.out, mentions("one.png,1,"));
  EXPECT_EQ(inverted.err, "");
  EXPECT_THAT(convlet_run("predict model.safetensors one.png").out, mentions("one.png,1,"));
}

TEST_F(CommandLine, TheModelRemembersHowItsImagesWerePrepared) {
  const nlohmann::json trained =
      train_small("--json --input-shape 3x4x6 --resize crop --invert --normalize").json();
  for (const std::string flag : {"", "--invert", "--no-invert"})
    EXPECT_EQ(convlet_run("evaluate model.safetensors d --json " + flag).json().at("nll") ==
                  trained.at("test").at("nll"),
              flag != "--no-invert");
}

TEST_F(CommandLine, DataCountsAndPreviews) {
  write_stripes("uneven", "train", 50, {0, 0, 0, 0, 1});
  EXPECT_THAT(convlet_run("data uneven").out,
              mentions("1x8x8, 2 classes", "4.0 times", "--class-weights"));
  const nlohmann::json json = convlet_run("data d --json --augment flip --preview p.png").json();
  EXPECT_EQ(json.at("splits"), (nlohmann::json{{"train", 200}, {"test", 9}}));
  EXPECT_EQ(json.at("per_class").at("train"), (std::vector{67, 67, 66}));
  EXPECT_EQ(convlet_run("data p.png --json").json().at("shape"), (std::vector{1, 32, 122}));
}

TEST_F(CommandLine, ContinuingKeepsTheClasses) {
  for (const std::string names : {"2,0,1", "ant,bee,cat"}) {
    const nlohmann::json first = train_small("--json --class-names " + names).json();
    const Outcome again =
        convlet_run("train d --weights model.safetensors --epochs 1 -o m -q --json --overwrite");
    EXPECT_EQ(again.json().at("classes"), first.at("classes"));
    EXPECT_EQ(again.json().at("test").at("accuracy"), 1);
    EXPECT_EQ(again.err, "");
  }
}

TEST_F(CommandLine, PathsMayHaveBlanksAndAnyScript) {
  for (const int shade : {0, 1, 2, 253, 254, 255})
    write(
        "мои фото/" + std::string(shade < 9 ? "夜/" : "ημέρα/") + std::to_string(shade) + " é.png",
        encode_png({{1, 8, 8}, Pixels(64, shade)}));
  EXPECT_EQ(convlet_run("data 'мои фото' --export 'データ 1.npz'").status, 0);
  for (const std::string data : {"'データ 1.npz'", "'мои фото'"})
    EXPECT_EQ(
        convlet_run("train " + data + " --model 'flatten dense' --lr 0.1 -o 'моя модель'").status,
        0);
  EXPECT_THAT(convlet_run("predict 'моя модель' 'мои фото/夜/0 é.png'").out,
              mentions("p_ημέρα,p_夜\n", "0 é.png,夜,"));
}

TEST_F(CommandLine, AModelCanBeThrownAway) {
  EXPECT_EQ(train_small(on_windows ? "-o NUL" : "-o /dev/null").status, 0);
  EXPECT_FALSE(std::filesystem::exists("/dev/null.checkpoint"));
}

TEST_F(CommandLine, AnOutputThatIsOpenElsewhereIsReportedBeforeTheWork) {
  if (!on_windows) GTEST_SKIP() << "only Windows locks open files";
  const std::ofstream as_in_excel("log.csv");
  expect_one_line(train_small("--log log.csv"), 1, "another program has it open");
}

TEST_F(CommandLine, AnotherMachinesUnfinishedFileIsLeftAlone) {
  const std::string theirs = ".convlet-elsewhere+99999999-0-m";
  const std::string ours = ".convlet-" + os::host_name() + "+99999999-0-m";
  for (const std::string& name : {theirs, ours}) write(name, "half");
  EXPECT_EQ(train_small("-o m").status, 0);
  EXPECT_TRUE(std::filesystem::exists(theirs));
  EXPECT_FALSE(std::filesystem::exists(ours));
}

TEST_F(CommandLine, TheManPageAndCompletionKnowEveryFlag) {
  EXPECT_THAT(convlet_run("--man").out,
              mentions(".TH CONVLET 1", ".SS convlet doctor", R"(\fB\-\-mc\-samples\fR \fIT\fR)"));
  EXPECT_THAT(convlet_run("--completion fish").out,
              mentions("-l optimizer -x -a 'sgd adam adamw muon'"));
  expect_one_line(convlet_run("--completion csh"), 2, "bash|zsh|fish");
  if (on_windows) return;
  write("complete.sh", convlet_run("--completion bash").out + R"(
    try() { COMP_WORDS=(convlet "$@") COMP_CWORD=$#; _convlet; echo "${COMPREPLY[*]}"; }
    try e; try train d --no-; try train --optimizer a; try predict --device c; try train d
    try train dig; try explain le)");
  ASSERT_EQ(std::system("bash complete.sh >words"), 0);
  EXPECT_EQ(read("words"),
            "evaluate explain export\n--no-shuffle --no-invert "
            "--no-checkpoint --no-fuse\nadam "
            "adamw\ncpu cuda\n\ndigits\nlenet\n");
}

TEST_F(CommandLine, WrongUsageExitsWith2) {
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"trian d", "trian"},
           {"train", "DATA is required"},
           {"train d --epoch 3", "--epoch"},
           {"train d --batch-size 0", "--batch-size"},
           {"train d --lr 0,01", "as in 0.05"},
           {"train d --optimizer rmsprop", "sgd, adam, adamw"},
           {"train d --momentum 0.9", "--optimizer sgd"},
           {"train d --device gpu", "cuda"},
           {"explain mlp --input-shape 28x28", "3x32x32"}})
    expect_one_line(convlet_run(arguments), 2, cause);
  EXPECT_EQ(convlet_run("").status, 2);
  EXPECT_EQ(convlet_run("train --help").status, 0);
}

TEST_F(CommandLine, AFailureIsOneLineAndExitsWith1) {
  train_small();
  write("half.safetensors", read("model.safetensors").substr(0, 700));
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"train absent", "absent"},
           {"train d -o absent/m", "create its folder"},
           {"train d -o d", "Is a directory"},
           {"predict half.safetensors d", "cut short"},
           {"predict model.safetensors absent.png", "absent.png"},
           {"predict model.safetensors d -o model.safetensors", "overwritten"},

           {"evaluate model.safetensors d --input-shape 1x28x28", "1x8x8"},
           {"train d --weights model.safetensors", "overwritten"}})
    expect_one_line(convlet_run(arguments), 1, cause);
  if (!on_windows)
    expect_one_line(convlet_run("predict model.safetensors d -q >/dev/full"), 1, "No space");
  EXPECT_THAT(convlet_run("train absent --json").json().at("error"), mentions("absent"));
}

TEST_F(CommandLine, AFailedRunKeepsAGoodModel) {
  train_small();
  const std::string good = read("model.safetensors");
  expect_one_line(train_small("-q --optimizer sgd --weight-decay 1 --lr 1e30"), 1,
                  "diverged in epoch 1");
  expect_one_line(train_small("-q --optimizer sgd --weight-decay 10 --lr 1 --schedule constant"), 1,
                  "model.safetensors.diverged");
  if (!on_windows) expect_one_line(train_small("-q --seed 1", "ulimit -f 1;"), 1, "cannot write");
  EXPECT_EQ(read("model.safetensors"), good);

  expect_one_line(
      train_small("-q --optimizer sgd --weight-decay 10 --lr 1 --schedule constant -o late"), 1,
      "after 1 epochs, is saved in late");
  EXPECT_EQ(convlet_run("evaluate late d").status, 0);
}

}  // namespace
}  // namespace convlet::test
