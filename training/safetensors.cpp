#include "training/safetensors.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "runtime/graph/tensor_type.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "tensors are copied byte for byte");

constexpr std::uint64_t max_header_bytes = 16 << 20;
constexpr std::size_t length_bytes = sizeof(std::uint64_t);

[[noreturn]] void damaged(const std::string& name, std::string_view cause) {
  fail("{} is damaged: {}; copy it again, or train again", name, cause);
}

[[noreturn]] void cut_short(const std::string& name) {
  fail("{} is cut short; copy or download it again", name);
}

std::string_view header_text(std::string_view content, const std::string& name) {
  if (const auto cause = failed_download(content); !cause.empty()) fail("{}: {}", name, cause);
  if (content.size() <= length_bytes) cut_short(name);
  std::uint64_t length = 0;
  std::memcpy(&length, content.data(), length_bytes);
  if (length > max_header_bytes || content[length_bytes] != '{') {
    if (content.starts_with("PK") || content.starts_with("\x80"))
      fail(
          "{} is a zip or a pickle, not safetensors; in Python, save the state dict with "
          "safetensors.torch.save_file",
          name);
    fail("{} is damaged, or is not a model; give a .safetensors file that `convlet train` wrote",
         name);
  }
  if (length > content.size() - length_bytes) cut_short(name);
  return content.substr(length_bytes, length);
}

}  // namespace

Safetensors Safetensors::parse(std::string_view content, const std::string& name) {
  const std::string_view text = header_text(content, name);
  const std::string_view data = content.substr(length_bytes + text.size());
  Safetensors file;
  std::size_t used = 0;
  try {
    const json header = json::parse(text, [&](int depth, json::parse_event_t, json&) {
      if (depth > 4) damaged(name, "its header nests too deep");
      return true;
    });
    for (const auto& [key, entry] : header.items()) {
      if (key == "__metadata__") {
        if (!entry.is_null()) entry.get_to(file.metadata);
        continue;
      }
      const auto [begin, end] = entry.at("data_offsets").get<std::pair<std::size_t, std::size_t>>();
      if (begin > end)
        damaged(name, fmt::format("tensor '{}' ends before it begins", printable(key)));
      if (end > data.size()) cut_short(name);
      file.tensors[key] = {entry.at("dtype"), entry.at("shape"), data.substr(begin, end - begin)};
      used += end - begin;
    }
  } catch (const json::exception&) {
    damaged(name, "its header cannot be read");
  }
  if (used != data.size()) damaged(name, "its tensors do not add up to its length");
  return file;
}

std::string Safetensors::serialize() const {
  json header{{"__metadata__", metadata}};
  std::size_t size = 0;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {{"dtype", tensor.dtype},
                    {"shape", tensor.shape},
                    {"data_offsets", {size, size + tensor.bytes.size()}}};
    size += tensor.bytes.size();
  }
  std::string text = header.dump();
  text.resize(round_up(text.size(), length_bytes), ' ');  // aligns the tensors

  const std::uint64_t length = text.size();
  std::string content(length_bytes, '\0');
  std::memcpy(content.data(), &length, length_bytes);
  content.reserve(length_bytes + length + size);
  content += text;
  for (const auto& [name, tensor] : tensors) content += tensor.bytes;
  return content;
}

std::string Safetensors::checksum() const {
  uLong crc = 0;
  for (const auto& [name, tensor] : tensors)
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(tensor.bytes.data()), tensor.bytes.size());
  return fmt::format("crc32:{:08x}", crc);
}

}  // namespace convlet
