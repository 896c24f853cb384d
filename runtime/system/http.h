#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace convlet {

/// Is given each part as it arrives, and the size of the whole or 0. It stops the transfer with
/// false.
using Receiver = std::function<bool(std::string_view part, std::size_t total)>;

/// Follows redirections. Returns what went wrong, or nothing.
std::string http_get(const std::string& url, const Receiver& receive);

}  // namespace convlet
