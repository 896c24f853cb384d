#pragma once

#include <filesystem>

#include "convlet/frame.h"

namespace convlet {

/// A file with a JSON object on each line, such as Hugging Face's metadata.jsonl. Each key gives a
/// column of text. Nested objects count as empty cells.
Frame read_json_lines(const std::filesystem::path& path);

}  // namespace convlet
