// No output may harm a file, another run or the terminal.
#include "app/samples/picture.h"
#include "app/system/output_lock.h"
#include "runtime/system/escape.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

class Outputs : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes("d", "train", 30);
    ASSERT_EQ(convlet_run(training + "-o m").status, 0);
  }

  const std::string training = "train d --model 'flatten dense' --epochs 2 ";
};

TEST_F(Outputs, AReadOnlyFileIsKept) {
  write("kept", "precious");
  std::filesystem::permissions("kept", std::filesystem::perms::owner_read);
  for (const std::string& command : {training, std::string("predict m d ")}) {
    const Outcome outcome = convlet_run(command + "-o kept");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, mentions("kept: it is read-only"));
  }
  EXPECT_EQ(read("kept"), "precious");
  std::filesystem::permissions("kept", std::filesystem::perms::owner_all);
}

TEST_F(Outputs, AnotherRunsOutputIsRefusedUntilItEnds) {
  {
    const OutputLock other_run("d/../busy");
    ASSERT_FALSE(other_run.refused());
    const Outcome outcome = convlet_run(training + "-o busy");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, mentions("another run is writing busy"));
    EXPECT_EQ(convlet_run(training + "-o beside").status, 0);
  }
  EXPECT_EQ(convlet_run(training + "-o busy").status, 0);
}

TEST(EscapeControls, SpellsOutWhatATerminalObeysAndNothingElse) {
  EXPECT_EQ(escape_controls("a\x1B[2J\r\x7F\xC2\x9B\x9Bz"),
            R"(a\u001b[2J\u000d\u007f\u009b\u009bz)");
  EXPECT_EQ(escape_controls("ćÛ 試験 °\t\n"), "ćÛ 試験 °\t\n");
}

#ifndef _WIN32  // these take a shell, or names that Windows forbids

TEST_F(Outputs, AnInputIsKnownByAnyName) {
  const std::string model = read("m");
  std::filesystem::create_hard_link("m", "hard");
  std::filesystem::create_symlink("m", "soft");
  for (const std::string output : {"hard", "soft", "d/../m", "/dev/stdout >>m"})
    EXPECT_THAT(convlet_run("predict m d -o " + output).err, mentions("is an input"));
  EXPECT_TRUE(read("m") == model);
}

TEST_F(Outputs, AKilledRunHoldsNothing) {
  const Outcome killed = convlet_run(training +
                                     "--epochs 999999 -o k & until [ -e k.checkpoint ] || ! kill "
                                     "-0 $!; do :; done; '" CONVLET_PROGRAM "' " +
                                     training + "-o k 2>second.txt; kill -KILL $!; wait $!");
  EXPECT_EQ(killed.status, 128 + 9);
  EXPECT_THAT(read("second.txt"), mentions("another run is writing k"));
  EXPECT_FALSE(OutputLock("k").refused());
}

TEST_F(Outputs, StandardOutputIsAppendedTo) {
  const std::string rows = convlet_run("predict m d").out;
  ASSERT_THAT(rows, mentions("\nd[29],"));
  write("all.csv", "earlier\n");
  EXPECT_EQ(convlet_run("predict m d -o /dev/stdout >>all.csv").status, 0);
  EXPECT_EQ(convlet_run("predict m d -o /dev/fd/3 3>>all.csv").status, 0);
  EXPECT_EQ(read("all.csv"), "earlier\n" + rows + rows);
}

TEST_F(Outputs, AClosedStandardErrorChangesNothing) {
  EXPECT_EQ(convlet_run(training + "-o closed 2>&-").status, 0);
  EXPECT_TRUE(read("closed") == read("m"));
  // Descriptor 4 is a pipe whose only reader has left.
  EXPECT_EQ(
      convlet_run(training + "-o broken 2>&4", "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-;").status, 0);
  EXPECT_TRUE(read("broken") == read("m"));
}

TEST_F(Outputs, TextThatCannotBeWrittenIsAFailure) {
  for (const std::string arguments :
       {"--man", "--help", "train --help", "--version", "--completion zsh"}) {
    const Outcome outcome = convlet_run(arguments + " >/dev/full");
    EXPECT_EQ(outcome.status, 1) << arguments;
    EXPECT_THAT(outcome.err, mentions("No space"));
  }
  EXPECT_EQ(convlet_run("--man >&-").status, 1);
}

TEST_F(Outputs, EscapeCodesReachFilesButNeverATerminal) {
  const std::string name = "a\x1B]0;title\a.png";
  const std::string spelled = R"(a\u001b]0;title\u0007.png)";
  EXPECT_THAT(convlet_run("predict m '" + name + "'").err, mentions(spelled));
  write("new/" + name, encode_png({{1, 8, 8}, Pixels(64, 9)}));
  EXPECT_THAT(convlet_run("predict m new").out, mentions(name));

  if (!std::filesystem::exists("/usr/bin/script")) GTEST_SKIP() << "no `script` to make a terminal";
  for (const std::string flags : {"", "-o /dev/stdout"}) {
    convlet_run("", "script -qec \"" CONVLET_EMULATOR " '" CONVLET_PROGRAM "' predict m new -q " +
                        flags + "\" screen.txt </dev/null >/dev/null; :");
    EXPECT_THAT(read("screen.txt"), mentions(spelled));
  }
}

#endif

}  // namespace
}  // namespace convlet::test
