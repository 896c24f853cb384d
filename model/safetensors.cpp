#include "model/safetensors.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "convlet/core/tensor_type.h"
#include "runtime/system/escape.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/half.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "tensors are copied byte for byte");

/// Enough for the record of a split of 50 million samples.
constexpr std::uint64_t max_header_bytes = 256 << 20;
constexpr std::size_t length_bytes = sizeof(std::uint64_t);

[[noreturn]] void damaged(const std::string& name, std::string_view cause) {
  fail("{} is damaged: {}; copy it again, or train again", name, cause);
}

[[noreturn]] void cut_short(const std::string& name) {
  fail("{} is cut short; copy or download it again", name);
}

std::string header_text(const File& file, const std::string& name) {
  const std::string start = file.text(0, 32);
  if (const auto cause = failed_download(start); !cause.empty()) fail("{}: {}", name, cause);
  if (start.size() <= length_bytes) cut_short(name);
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), length_bytes);
  if (length > max_header_bytes || start[length_bytes] != '{') {
    if (start.starts_with("PK") || start.starts_with("\x80") || start.starts_with("\x89HDF") ||
        lower_case(name).ends_with(".onnx"))
      fail(
          "{} is a Keras or ONNX model, a zip or a pickle, not safetensors; convert it first, "
          "with `convlet import {} -o imported.safetensors`",
          name, shell_word(name));
    if (start[length_bytes] == '{') damaged(name, "its header is past the limit of 256 MiB");
    fail("{} is damaged, or is not a model; give a .safetensors file that `convlet train` wrote",
         name);
  }
  if (length > file.size() - length_bytes) cut_short(name);
  return file.text(length_bytes, length);
}

uLong add_to_checksum(uLong crc, std::string_view bytes) {
  return bytes.empty() ? crc
                       : crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string checksum_text(uLong crc) { return fmt::format("crc32:{:08x}", crc); }

constexpr const char* metadata_checksum_key = "metadata_checksum";

/// Of each key and value, in the order of the keys, and each followed by a zero byte.
std::string metadata_checksum(const Metadata& metadata) {
  uLong crc = 0;
  for (const auto& [key, value] : metadata)
    if (key != metadata_checksum_key)
      for (const std::string* text : {&key, &value})
        crc = add_to_checksum(crc, {text->c_str(), text->size() + 1});
  return checksum_text(crc);
}

}  // namespace

Safetensors::Safetensors(File file) : file_(std::move(file)) {
  const std::string& name = file_.name();
  const std::string text = header_text(file_, name);
  const std::size_t start = length_bytes + text.size();
  std::size_t used = 0;
  try {
    const json header = json::parse(text, [&](int depth, json::parse_event_t, json&) {
      if (depth > 4) damaged(name, "its header nests too deep");
      return true;
    });
    for (const auto& [key, entry] : header.items()) {
      if (key == "__metadata__") {
        if (!entry.is_null()) entry.get_to(metadata);
        continue;
      }
      for (const char* list : {"shape", "data_offsets"})
        if (!std::ranges::all_of(entry.at(list), &json::is_number_unsigned))
          damaged(name,
                  fmt::format("tensor '{}' has sizes that are not whole numbers", printable(key)));
      const auto [begin, end] = entry.at("data_offsets").get<std::pair<std::size_t, std::size_t>>();
      if (begin > end)
        damaged(name, fmt::format("tensor '{}' ends before it begins", printable(key)));
      if (end > file_.size() - start) cut_short(name);
      tensors[key] = {entry.at("dtype"), entry.at("shape"), start + begin, end - begin};
      used += end - begin;
    }
  } catch (const json::exception&) {
    damaged(name, "its header cannot be read");
  }
  if (start + used != file_.size()) damaged(name, "its tensors do not add up to its length");
}

std::size_t StoredTensor::float_bytes(const std::string& dtype) {
  return dtype == "F64" ? 8 : dtype == "F32" ? 4 : is_one_of(dtype, {"F16", "BF16"}) ? 2 : 0;
}

std::vector<float> Safetensors::floats_of(const StoredTensor& tensor) const {
  const auto stored_as = [&]<class Stored>(Stored /*type*/) {
    std::vector<Stored> values(tensor.bytes / sizeof(Stored));
    file_.read(tensor.offset, std::as_writable_bytes(std::span(values)));
    return values;
  };
  if (tensor.dtype == "F32") return stored_as(float{});
  std::vector<float> values;
  if (tensor.dtype == "F64")
    for (const double value : stored_as(double{})) values.push_back(static_cast<float>(value));
  else
    for (const bool half = tensor.dtype == "F16";
         const std::uint32_t bits : stored_as(std::uint16_t{}))
      values.push_back(half ? half_to_float(bits) : std::bit_cast<float>(bits << 16));
  return values;
}

std::string Safetensors::checksum() const {
  constexpr std::size_t block = 1 << 20;
  uLong crc = 0;
  for (const auto& [name, tensor] : tensors)
    for (std::size_t done = 0; done < tensor.bytes; done += block)
      crc = add_to_checksum(crc,
                            file_.text(tensor.offset + done, std::min(block, tensor.bytes - done)));
  return checksum_text(crc);
}

bool Safetensors::metadata_is_intact() const {
  const auto stored = metadata.find(metadata_checksum_key);
  return stored == metadata.end() || stored->second == metadata_checksum(metadata);
}

std::string safetensors_header(const std::string& name, Metadata metadata,
                               const TensorsToWrite& tensors) {
  json header;
  uLong crc = 0;
  std::size_t size = 0;
  for (const auto& [key, tensor] : tensors) {
    const std::vector<float> values = tensor.values();
    const std::size_t begin = std::exchange(size, size + as_text(values).size());
    header[key] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {begin, size}}};
    crc = add_to_checksum(crc, as_text(values));
  }
  metadata["checksum"] = checksum_text(crc);
  metadata[metadata_checksum_key] = metadata_checksum(metadata);
  header["__metadata__"] = metadata;
  std::string text = header.dump();
  text.resize(round_up(text.size(), length_bytes), ' ');  // aligns the tensors
  if (text.size() > max_header_bytes)
    fail(
        "cannot write {}: its header would be past the limit of 256 MiB; use fewer classes or "
        "epochs",
        name);
  return std::string(as_text(std::array{std::uint64_t{text.size()}})) + text;
}

std::string safetensors_bytes(Metadata metadata, const TensorsToWrite& tensors) {
  std::string bytes = safetensors_header("the model", std::move(metadata), tensors);
  for (const auto& [name, tensor] : tensors) bytes += as_text(tensor.values());
  return bytes;
}

void write_safetensors(const std::filesystem::path& path, Metadata metadata,
                       const TensorsToWrite& tensors) {
  const std::string start = safetensors_header(path.string(), std::move(metadata), tensors);
  Replacement file(path);
  file.append(start);
  for (const auto& [name, tensor] : tensors) file.append(as_text(tensor.values()));
  file.commit();
}

}  // namespace convlet
