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

/// Decodes the files and applies `work`, on as many threads as the memory budget allows. Calls
/// visit(index, attempt) in file order until it returns false. Only a few images are in memory at a
/// time. Fails if one file alone exceeds the budget.
void decode_each(std::span<const std::string> files, const DatasetOptions& options,
                 const DecodeRequest& request,
                 const std::function<void(const std::string& file, Picture&)>& work,
                 const std::function<bool(std::size_t, DecodeAttempt&)>& visit);

}  // namespace convlet
