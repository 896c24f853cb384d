#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "data/images.h"

namespace convlet::html {

/// Every name that a user chose goes through this, in an element or in an attribute.
std::string escape(std::string_view text);

/// An <img> that holds its own PNG, made smaller if it is large.
std::string image(const Images& images, std::size_t index, std::string_view description);

/// A plot under its title, with a sentence on how to read it. All but `style` are HTML.
std::string figure(std::string_view title, std::string_view plot, std::string_view how_to_read,
                   std::string_view style = "");

/// "97.80%"
std::string percent(double share, int decimals = 2);

}  // namespace convlet::html
