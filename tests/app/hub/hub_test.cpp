// Downloads, from servers of the test's own.
#ifndef _WIN32

#include "app/hub/hub.h"

#include <deque>

#include "app/system/download.h"
#include "convlet/error.h"
#include "runtime/system/cache.h"
#include "tests/support/files.h"
#include "tests/support/posix/server.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

class Hub : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    set_variable("HF_ENDPOINT", hub.url() + "/");
    set_variable("no_proxy", "127.0.0.1");
    for (const char* name : {"HF_TOKEN", "HF_HUB_OFFLINE"}) set_variable(name, "");
  }

  void TearDown() override {
    set_variable("HF_HUB_OFFLINE", "1");
    InFolder::TearDown();
  }

  std::string io_error(const FetchOptions& options = {}) const {
    try {
      fetch(file, options);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::io) return error.what();
    }
    return "no io error";
  }

  bool is_cached() const { return io_error({.offline = true}) == "no io error"; }

  /// With no waits between its tries.
  void download() const {
    Download{.urls = {hub.url() + "/file"},
             .target = "file",
             .max_bytes = content.size(),
             .is_valid = [&](const auto& path) { return read(path) == content; },
             .first_wait = {}}
        .fetch();
  }

  static std::string without_last(const std::string& text, int bytes) {
    return text.substr(0, text.size() - bytes);
  }

  const std::string content = "123456789";  // whose CRC-32 is the standard's check value
  const HubFile file{"owner/net", "abc123", 9, 0xCBF43926, "MIT"};
  const std::string whole = http_answer(200, content);
  std::deque<std::string> answers{whole};  // in turn, and the last one for ever
  Server hub{[this](const std::string&) {
    std::string answer = answers.front();
    if (answers.size() > 1) answers.pop_front();
    return answer;
  }};
};

TEST_F(Hub, AsksOnceForThePinnedRevisionAndSaysWhatItFetches) {
  std::string note;
  std::size_t done = 0;
  EXPECT_FALSE(is_cached());
  const auto path = fetch(file, {.on_progress = [&](const LoadProgress& now) { done = now.done; },
                                 .on_note = [&](const std::string& line) { note += line; }});
  EXPECT_EQ(path, cache_folder() / "weights/net.safetensors");  // as in release 0.1
  EXPECT_EQ(read(path), content);
  EXPECT_EQ(done, 9);
  EXPECT_THAT(note, mentions("owner/net", "9 B", "MIT"));
  EXPECT_TRUE(is_cached());
  EXPECT_EQ(fetch(file), path);
  EXPECT_THAT(
      hub.take_requests(),
      ElementsAre(testing::AllOf(
          mentions("GET /owner/net/resolve/abc123/model.safetensors ", "User-Agent: convlet/"),
          Not(mentions("Authorization")))));
}

TEST_F(Hub, TakesMainOnlyIfItIsTheSameFile) {
  answers = {http_answer(404), http_answer(200, "987654321"), http_answer(404), whole};
  EXPECT_THAT(io_error(), mentions("error 404", "main/model.safetensors: its checksum is wrong"));
  EXPECT_TRUE(std::filesystem::is_empty(cache_folder() / "weights"));
  EXPECT_EQ(read(fetch(file)), content);
}

TEST_F(Hub, ADamagedCopyIsFetchedAgainUnlessOffline) {
  write(fetch(file), "123456780");
  hub.take_requests();
  EXPECT_FALSE(is_cached());
  EXPECT_THAT(io_error({.offline = true}), mentions("damaged"));
  set_variable("HF_HUB_OFFLINE", "True");
  EXPECT_THAT(io_error(), mentions("HF_HUB_OFFLINE"));
  EXPECT_THAT(hub.take_requests(), IsEmpty());
  set_variable("HF_HUB_OFFLINE", "0");
  EXPECT_EQ(read(fetch(file)), content);
  EXPECT_EQ(read(fetch(file, {.offline = true})), content);
}

TEST_F(Hub, TheTokenStaysWithTheHub) {
  Server store([&](const std::string&) { return whole; });
  answers = {http_answer(307, "moved", "Location: /renamed\r\n"),
             http_answer(302, "found", "Location: " + store.url() + "/blob\r\n")};
  set_variable("HF_TOKEN", "made-up");
  EXPECT_EQ(read(fetch(file)), content);
  EXPECT_THAT(hub.take_requests(), ElementsAre(mentions("Authorization: Bearer made-up"),
                                               mentions("/renamed", "Bearer made-up")));
  EXPECT_THAT(store.take_requests(), ElementsAre(Not(mentions("made-up"))));
}

TEST_F(Hub, AConnectionThatFailsIsNotTriedAgain) {
  answers = {""};
  EXPECT_THAT(io_error(), mentions("cannot download net.safetensors", "save it as"));
  EXPECT_THAT(hub.take_requests(), SizeIs(1));
}

TEST_F(Hub, ABusyServerIsTriedFiveTimes) {
  answers = {http_answer(429), http_answer(500), http_answer(503)};
  EXPECT_THAT(error_of([&] { download(); }), mentions("error 503"));
  EXPECT_THAT(hub.take_requests(), SizeIs(5));
  answers = {http_answer(429, "", "Retry-After: 3600\r\n"), http_answer(502), whole};
  EXPECT_THAT(error_of([&] { download(); }), mentions("error 429"));
  download();
  EXPECT_EQ(read("file"), content);
}

TEST_F(Hub, ABrokenTransferIsResumed) {
  // The server sends the rest, or all again, or the rest of another file and then all.
  for (const std::string& second : {http_answer(206, "6789"), whole, http_answer(206, "0000")}) {
    answers = {without_last(whole, 4), second, whole};
    download();
    EXPECT_EQ(read("file"), content);
    const std::vector<std::string> requests = hub.take_requests();
    ASSERT_THAT(requests, SizeIs(second.ends_with("0000") ? 3 : 2));
    EXPECT_THAT(requests[1], mentions("Range: bytes=5-"));
    std::filesystem::remove("file");
  }
}

TEST_F(Hub, AStoppedDownloadGoesOnInTheNextRun) {
  answers = {without_last(whole, 4), http_answer(206, "6789")};
  bool begun = false;
  const FetchOptions stopping{.on_progress = [&](const LoadProgress&) { begun = true; },
                              .should_stop = [&] { return begun; }};
  EXPECT_EQ(error_of([&] { fetch(file, stopping); }), "interrupted");
  EXPECT_FALSE(is_cached());
  EXPECT_EQ(read(fetch(file)), content);
  EXPECT_THAT(hub.take_requests(), SizeIs(2));
}

TEST_F(Hub, EndlessAnswersAreCutOff) {
  answers = {http_answer(200, content + "more")};
  EXPECT_THAT(io_error(), mentions("more than the file should have"));
  answers = {http_answer(302, "", "Location: /again\r\n")};
  EXPECT_THAT(io_error(), mentions("error 302"));
}

}  // namespace
}  // namespace convlet::test

#endif
