// The libFuzzer target of each parser. Anything but success or a convlet::Error is a finding.
#include <fstream>
#include <map>
#include <string_view>

#include "convlet/convlet.h"
#include "convlet/core/network.h"
#include "model/objective.h"

namespace {

using namespace convlet;

/// In the current folder, which tools/fuzz makes for the purpose.
std::string saved_as(const char* name, const std::string& bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

/// Gives the folder.
std::string beside_images(const std::string& name, const std::string& bytes) {
  std::string folder = CONVLET_PARSER;
  for (const char* image : {"train/1.pgm", "train/a.pgm", "test/1.pgm", "x/b.pgm"})
    if (const auto path = std::filesystem::path(folder) / image; !exists(path)) {
      create_directories(path.parent_path());
      saved_as(path.string().c_str(), "P5 1 1 255 a");
    }
  saved_as((folder + "/" + name).c_str(), bytes);
  return folder;
}

std::string as_bird_lists(const std::string& bytes) {
  const std::size_t half = std::min(bytes.find('#'), bytes.size());
  beside_images("images.txt", bytes.substr(0, half));
  return beside_images("train_test_split.txt", bytes.substr(half));
}

void open_data(const std::string& path) {
  Dataset::open(path, {.need_labels = false, .threads = 1, .memory_limit = 1 << 30});
}

/// In its own size, and resized with a filter that its length picks.
void read_image(const std::string& bytes) {
  const std::string path = saved_as("image.png", bytes);
  open_data(path);
  DatasetOptions options{.shape = ImageShape{3, 5, 7},
                         .resize = Resize::crop,
                         .need_labels = false,
                         .threads = 1,
                         .memory_limit = 1 << 30};
  options.resample = static_cast<Resample>(bytes.size() % resample_names.size());
  Dataset::open(path, options);
}

/// The first half is a training table, and the second is read by its spec.
void read_later_table(const std::string& bytes) {
  const std::size_t half = std::min(bytes.find('\f'), bytes.size());
  const Dataset data = Dataset::open(saved_as("first.csv", bytes.substr(0, half)));
  Dataset::open(saved_as("later.csv", bytes.substr(std::min(half + 1, bytes.size()))),
                {.shape = data.shape(),
                 .need_labels = false,
                 .objective = data.objective(),
                 .spec = data.spec()});
}

/// A spec may name any file, so this one's source is fixed.
void read_by_spec(const std::string& bytes) {
  if (bytes.find("source") != std::string::npos || bytes.find('\\') != std::string::npos) return;
  saved_as("spec.csv", "a,b,c,y\n\"1,5\",x,1/2/2024,1\n,x,13/2/2024,2.5\n3 km,z,,1\n");
  open_data(saved_as("spec.json", R"({"convlet_data_spec": 1, "source": "spec.csv", )" + bytes));
}

const std::map<std::string_view, void (*)(const std::string&)> parsers{
    {"idx",
     [](const std::string& bytes) { open_data(saved_as("train-images-idx3-ubyte", bytes)); }},
    {"npy", [](const std::string& bytes) { open_data(saved_as("images.npy", bytes)); }},
    {"csv", [](const std::string& bytes) { open_data(saved_as("table.csv", bytes)); }},
    {"manifest", [](const std::string& bytes) { open_data(beside_images("labels.csv", bytes)); }},
    {"later_table", read_later_table},
    {"spec", read_by_spec},
    {"jsonl", [](const std::string& bytes) { open_data(beside_images("metadata.jsonl", bytes)); }},
    {"birds", [](const std::string& bytes) { open_data(as_bird_lists(bytes)); }},
    {"archive", [](const std::string& bytes) { open_data(saved_as("data.zip", bytes)); }},
    {"image", read_image},
    {"safetensors", [](const std::string& bytes) { Model::load(saved_as("model", bytes)); }},
    {"model_text", [](const std::string& text) {
       Network network =
           build_network({{text, "fuzz"}, {1, 9, 11, 3}, 4}, Mode::train, 2, DType::u8);
       SoftmaxObjective(4).finish(network, 2);
     }}};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) try {
  parsers.at(CONVLET_PARSER)({bytes, size});
  return 0;
} catch (const Error&) {
  return 0;
}
