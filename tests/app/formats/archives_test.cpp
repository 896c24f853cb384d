#include <archive.h>
#include <archive_entry.h>

#include "app/formats/data_file.h"
#include "tests/support/errors.h"
#include "tests/support/layouts.h"

namespace convlet::test {
namespace {

using Archives = Layout;
using Members = std::vector<std::pair<std::string, std::string>>;

/// A member whose content starts with "->" is a link.
std::string packed_as(const char* format, const Members& members, const char* options = "") {
  std::string bytes(1 << 17, '\0');
  std::size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_by_name(writer, format);
  archive_write_set_options(writer, options);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &size);
  for (const auto& [name, content] : members) {
    archive_entry* entry = archive_entry_new();
    const bool is_link = content.starts_with("->");
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, is_link ? AE_IFLNK : AE_IFREG);
    if (is_link) archive_entry_set_symlink(entry, content.c_str() + 2);
    if (!is_link) archive_entry_set_size(entry, std::ssize(content));
    archive_write_header(writer, entry);
    if (!is_link) archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return bytes.substr(0, size);
}

TEST_F(Archives, AreReadAsTheirFoldersWouldBe) {
  const Members members{{"./set/dog/c.png", dot(9)},         {"set/cat/b.png", dot(2)},
                        {"set/cat/a.png", dot(1)},           {"__MACOSX/set/cat/._a.png", "x"},
                        {"set/dog/d.png", "->../cat/b.png"}, {"set/dog/c.png", dot(3)}};
  write("a.zip", packed_as("zip", members));
  write("stored.ZIP", packed_as("zip", members, "compression=store,zip64"));
  write("a.tar", packed_as("pax", members));
  write("a.tar.gz", gzipped(packed_as("gnutar", members)));
  for (const std::string name : {"a.zip", "stored.ZIP", "a.tar", "a.tar.gz"}) {
    EXPECT_EQ(contents(name), "1=cat 2=cat 3=dog 2=dog") << name;
    EXPECT_THAT(Dataset::open(name).files(), testing::ElementsAre(name));
    EXPECT_EQ(contents(name + "/set/cat"), "1 2");
  }
}

TEST_F(Archives, MayHoldTablesArraysAndOneMoreArchive) {
  const std::string images = packed_as("zip", {{"train/1.png", dot(1)}, {"train/2.png", dot(2)}});
  const std::string competition =
      packed_as("zip", {{"train.zip", images}, {"train.csv", "id,label\n2,x\n1,y\n"}});
  write("a.zip", competition);
  EXPECT_EQ(contents("a.zip"), "2=x 1=y");
  write("deep.zip", packed_as("zip", {{"a.zip", competition}}));
  EXPECT_THAT(contents("deep.zip"), mentions("train.zip", "limit"));
  write("idx.tar",
        packed_as("pax", {{"train-images-idx3-ubyte.gz", gzipped(idx({1, 1, 1}, "\xC8"))},
                          {"train-labels-idx1-ubyte", idx({1}, "\7")}}));
  EXPECT_EQ(contents("idx.tar"), "200=7");
}

TEST_F(Archives, KeepNamesThatAreNotLatin) {
  std::string zip = packed_as("zip", {{"XX/a.png", dot(1)}, {"b/a.png", dot(2)}});
  for (std::size_t at = 0; (at = zip.find("XX/a")) != std::string::npos;)
    zip.replace(at, 2, "\xC3\xA9");
  zip[zip.find("PK\3\4") + 7] |= 8;  // the flag for UTF-8
  zip[zip.find("PK\1\2") + 9] |= 8;
  write("a.zip", zip);
  EXPECT_EQ(contents("a.zip"), "2=b 1=\xC3\xA9");
}

TEST_F(Archives, WithClassesInALegacyCodePageAreRefusedByName) {
  for (const char* separator : {"/", on_windows ? "\\" : "/"}) {
    std::string zip = packed_as("zip", {{"XX/a.png", dot(1)}, {"b/a.png", dot(2)}});
    for (std::size_t at = 0; (at = zip.find("XX/a")) != std::string::npos;)
      zip.replace(at, 3, std::string("\xAE\xA7") + separator);
    const std::string name = *separator == '/' ? "slash.zip" : "backslash.zip";
    write(name, zip);
    EXPECT_THAT(contents(name), mentions(name, "not in UTF-8"));
  }
}

TEST_F(Archives, NeverReachOutsideThemselves) {
  write("outside.png", dot(7));
  write("in/a.tar", packed_as("pax", {{"../../x/a.png", dot(1)}, {"/y/a.png", dot(2)}}));
  EXPECT_EQ(contents("in/a.tar"), "1=x 2=y");
  EXPECT_FALSE(std::filesystem::exists("x") || std::filesystem::exists("in/x"));
  write("a.tar", packed_as("pax", {{"x/a.png", "->../../outside.png"}, {"y/a.png", dot(2)}}));
  EXPECT_THAT(contents("a.tar"), mentions("a.png", "link"));
}

TEST_F(Archives, DamageIsNamed) {
  const Members members{{"x/a.png", dot(1)}, {"y/a.png", dot(2)}};
  const std::string tar = packed_as("ustar", members);
  std::string gzip = gzipped(tar);
  gzip[gzip.size() - 8] ^= 1;
  const std::string zip = packed_as("zip", members);
  for (const auto& [name, content] : Members{{"half.zip", zip.substr(0, zip.size() / 2)},
                                             {"half.tar", tar.substr(0, 1024)},
                                             {"torn.tar", tar.substr(0, 1540)},
                                             {"flipped.tgz", gzip}}) {
    write(name, content);
    EXPECT_THAT(contents(name), mentions(name, "damaged"));
  }
  std::string flipped = packed_as("zip", {{"a.txt", "some text"}}, "compression=store");
  flipped[flipped.find("some")] ^= 1;
  write("flipped.zip", flipped);
  const auto archive = open_archive("flipped.zip");
  EXPECT_THAT(failure_of([] { read_data_file("flipped.zip/a.txt", 99); }),
              fails_with(ErrorKind::input, "damaged"));
}

TEST_F(Archives, ThatAreSoundButUnsupportedAreNotCalledDamaged) {
  const std::string zip = packed_as("zip", {{"x/a.png", dot(1)}});
  // A field lies 2 bytes further into the directory's header than into the member's own.
  const auto with_field = [&](std::size_t at, char value) {
    std::string changed = zip;
    changed[at] = changed[zip.find("PK\1\2") + at + 2] = value;
    return changed;
  };
  std::string last_part = zip;
  last_part[zip.find("PK\5\6") + 4] = 1;
  for (const auto& [cause, content] :
       Members{{"Deflate64", with_field(8, 9)},
               {"imploded", with_field(8, 6)},
               {"password", with_field(6, 9)},
               {"split zip", last_part},
               {"RAR", "Rar!\x1A\x07" + std::string(99, 'x')},
               {"7z", "7z\xBC\xAF\x27\x1C" + std::string(99, 'x')}}) {
    write("a.zip", content);
    EXPECT_THAT(contents("a.zip"), mentions("a.zip", cause, "unpack"));
    EXPECT_THAT(contents("a.zip"), testing::Not(mentions("damaged")));
  }
}

TEST_F(Archives, PastALimitAreRefusedUnread) {
  std::string bomb = packed_as("zip", {{"a.png", dot(1)}});
  bomb.replace(bomb.find("PK\1\2") + 24, 4, "\xFF\xFF\xFF\x7F");  // the unpacked size
  bomb.replace(22, 4, "\xFF\xFF\xFF\x7F");
  write("bomb.zip", bomb);
  EXPECT_THAT(contents("bomb.zip"), mentions("bomb.zip", "200 times"));
  write("long.tar", packed_as("pax", {{std::string(2000, 'a'), ""}}));
  EXPECT_THAT(contents("long.tar"), mentions("limit of 1024"));
}

}  // namespace
}  // namespace convlet::test
