#pragma once

#include <utf8proc.h>

#include <string_view>

namespace convlet {

inline bool is_utf8(std::string_view text) {
  return utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                            std::ssize(text), nullptr, 0, UTF8PROC_STABLE) >= 0;
}

}  // namespace convlet
