// Recognizes detection boxes, which Convlet cannot train on.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "app/datasets/layouts/readers.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// The format's name, or null if the file has no boxes.
const char* box_format(const fs::path& file) try {
  constexpr std::size_t block = 1 << 20;
  const ByteStream stream = open_data_file(file);
  std::string text = stream.take(std::min(block, stream.packed_bytes));
  if (contains(text, "<bndbox>")) return "Pascal VOC";
  // A line of YOLO has a class, and then a box or a polygon in fractions of the image's size.
  std::istringstream line(text.substr(0, text.find('\n')));
  int fractions = 0;
  if (std::string word; line >> word && parse_number<unsigned>(word))
    while (line >> word && std::abs(parse_number<double>(word).value_or(9) - 0.5) < 0.6)
      ++fractions;
  if (fractions >= 4 && line.fail()) return "YOLO";
  // COCO lists all of its images before the first box.
  for (; !text.empty() && file.extension() == ".json"; text = stream.take(block))
    if (contains(text, "\"bbox\"") && contains(text, "\"image_id\"")) return "COCO";
  return nullptr;
} catch (const Error&) {
  return nullptr;
}

}  // namespace

std::string boxes_below(const fs::path& folder, const Search& search) {
  constexpr int max_opened = 20;  // in each folder
  std::string boxes;
  const auto look = [&](const Listing& listing) {
    for (int opened = 0; const std::string& name : listing.files) {
      const fs::path file = listing.folder / name;
      if (!boxes.empty() || opened == max_opened ||
          !is_one_of(lower_case(file.extension().string()), {".txt", ".xml", ".json"}))
        continue;
      ++opened;
      if (const char* format = box_format(file))
        boxes = fmt::format(
            "{} holds detection boxes in the {} format, such as {}, and boxes are not supported; "
            "give each image a class, by its subfolder or in a path,label file, or crop each box "
            "into the subfolder of its class",
            listing.folder.string(), format, name);
    }
    return boxes.empty();
  };
  walk_folders(folder, search, look, true);
  return boxes;
}

}  // namespace convlet
