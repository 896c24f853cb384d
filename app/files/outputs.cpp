// Convlet replaces only its own unedited outputs. CSV and NumPy files cannot carry a marker, so
// their checksums are listed in the cache folder. If that list is lost, Convlet only refuses to
// overwrite.
#include "convlet/outputs.h"

#include <array>
#include <fstream>

#include "app/formats/data_file.h"
#include "app/model_file/model_file.h"
#include "runtime/system/cache.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

struct KindWords {
  std::string_view name;
  std::string_view description;
};

/// By OutputKind.
constexpr std::array<KindWords, 17> kind_words{{{"model", "a model"},
                                                {"onnx", "an ONNX export"},
                                                {"predictions", "a table of predictions"},
                                                {"training_log", "a training log"},
                                                {"suspects", "a table of suspects"},
                                                {"evaluation_report", "an evaluation's report"},
                                                {"gallery", "a gallery"},
                                                {"audit_report", "an audit's report"},
                                                {"bug_report", "a bug report"},
                                                {"heat_maps", "a picture of heat maps"},
                                                {"map_array", "an array of heat maps"},
                                                {"sample_array", "an array of samples"},
                                                {"feature_array", "an array of features"},
                                                {"data_arrays", "a data set's arrays"},
                                                {"data_spec", "a data spec"},
                                                {"picture", "a sheet of pictures"},
                                                {"plan", "a drawing of a plan"}}};

const KindWords& words_for(OutputKind kind) {
  return kind_words.at(static_cast<std::size_t>(kind));
}

/// "predictions SIZE CRC32"
std::string receipt_of(const ByteStream& content, OutputKind kind) {
  return fmt::format("{} {} {:08x}", words_for(kind).name, content.packed_bytes,
                     stream_checksum(content));
}

/// The current list, and the one that it replaced when that grew too long.
std::array<fs::path, 2> receipt_lists() {
  return {cache_folder() / "outputs.txt", cache_folder() / "outputs.old.txt"};
}

void add_receipt(const std::string& receipt) try {
  constexpr std::uintmax_t longest_list = 1 << 20;
  const auto [current, older] = receipt_lists();
  if (std::error_code error; fs::file_size(current, error) > longest_list && !error)
    fs::rename(current, older, error);
  std::ofstream(current, std::ios::app) << receipt + "\n";
} catch (const Error&) {
  // There is no cache folder.
}

bool has_receipt(const fs::path& path, OutputKind kind) try {
  const std::string receipt = receipt_of(open_data_file(path), kind);
  for (const fs::path& list : receipt_lists()) {
    std::ifstream lines(list);
    for (std::string line; std::getline(lines, line);)
      if (line == receipt) return true;
  }
  return false;
} catch (const Error&) {
  return false;
}

}  // namespace

OutputKind output_kind_named(std::string_view name) {
  const auto place = std::ranges::find(kind_words, name, &KindWords::name) - kind_words.begin();
  if (place == std::ssize(kind_words))
    fail(ErrorKind::option, "there is no output called {}", name);
  return static_cast<OutputKind>(place);
}

void check_may_replace(const fs::path& path, OutputKind kind) {
  std::error_code error;
  if (os::is_stream(path) || !fs::is_regular_file(path, error) || fs::file_size(path, error) == 0)
    return;
  const SavedAs saved = saved_as(path);
  if (saved == SavedAs::checkpoint)
    fail(ErrorKind::option,
         "{} is a checkpoint, and its run could not be resumed if it were replaced; choose another "
         "output path, or add {}",
         path.string(), option("overwrite", true));
  if (kind == OutputKind::model ? saved != SavedAs::model : !has_receipt(path, kind))
    fail(ErrorKind::option,
         "{} would be overwritten, and is not {} as Convlet wrote it; choose another path, or add "
         "{}",
         path.string(), words_for(kind).description, option("overwrite", true));
}

void record_output(const fs::path& path, OutputKind kind) {
  if (!os::is_stream(path)) add_receipt(receipt_of(open_data_file(path), kind));
}

// The receipt comes first, so that a run which is killed can replace its own log when it resumes.
void write_output(const fs::path& path, OutputKind kind, std::string_view content) {
  add_receipt(
      receipt_of(ByteStream::from_memory(
                     {}, {reinterpret_cast<const std::uint8_t*>(content.data()), content.size()}),
                 kind));
  replace_file(path, content);
}

}  // namespace convlet
