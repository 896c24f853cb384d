// The hash behind pseudonyms(), which convlet/dataset.h declares.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace convlet {

/// SipHash-2-4 (Aumasson and Bernstein, 2012).
std::uint64_t sip_hash(std::array<std::uint64_t, 2> key, std::string_view text);

}  // namespace convlet
