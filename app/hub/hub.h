// Weights from the Hugging Face hub, by its client's conventions: HF_ENDPOINT, HF_TOKEN and
// HF_HUB_OFFLINE. They are kept in the cache folder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "convlet/dataset.h"

namespace convlet {

/// The model.safetensors of a repository.
struct HubFile {
  std::string_view repository;  // "timm/resnet18.a1_in1k"
  std::string_view revision;    // a commit
  std::size_t bytes;
  std::uint32_t checksum;  // CRC-32 of the whole file
  std::string_view licence;
};

struct FetchOptions {
  bool offline = false;  // as with HF_HUB_OFFLINE
  std::function<void(const LoadProgress&)> on_progress{};
  /// Called before a download, with the model's name, size and licence.
  std::function<void(const std::string&)> on_note{};
  std::function<bool()> should_stop{};
};

/// The file's path in the cache. Downloads it if it is missing or damaged, and throws ErrorKind::io
/// if that cannot be done.
std::filesystem::path fetch(const HubFile& file, const FetchOptions& options = {});

}  // namespace convlet
