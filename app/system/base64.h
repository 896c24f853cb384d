#pragma once

#include <string>
#include <string_view>

namespace convlet {

std::string to_base64(std::string_view bytes);
/// Up to the first character that is no digit of it.
std::string from_base64(std::string_view text);

}  // namespace convlet
