#pragma once

#include <string>
#include <string_view>

namespace convlet::cli {

/// The flag that sets one of the library's options, for its messages: "--batch-size 16".
std::string spell_as_flag(std::string_view option, std::string_view value);

}  // namespace convlet::cli
