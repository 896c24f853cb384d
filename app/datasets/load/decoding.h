#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "app/formats/image_file.h"
#include "convlet/error.h"

namespace convlet {

struct DecodeAttempt {
  Decoded decoded;
  std::optional<Error> fault;
};

/// Decodes files on as many threads as fit the request's room, where `work` also runs, and calls
/// visit(index, attempt) in the files' order until that returns false. Only a few images are held
/// at a time. Fails if a file does not fit the room even alone.
void decode_each(std::span<const std::string> files, const DatasetOptions& options,
                 const DecodeRequest& request,
                 const std::function<void(const std::string& file, Picture&)>& work,
                 const std::function<bool(std::size_t, DecodeAttempt&)>& visit);

}  // namespace convlet
