#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "app/samples/picture.h"

namespace convlet::html {

/// Escapes text for an element or an attribute. Use it for every name that comes from the user.
std::string escape(std::string_view text);

/// An <img> that holds its own pixels, and that a click enlarges. The row of a table has none to
/// show.
std::string image(const Picture& thumbnail, std::string_view description);
std::string image(const Images& images, std::size_t index, std::string_view description);

/// A plot under its title, with a sentence on how to read it. All but `style` are HTML.
std::string figure(std::string_view title, std::string_view plot, std::string_view how_to_read,
                   std::string_view style = "");

/// A caption with the end of a file's path.
std::string file_name(std::string_view path);

/// The first row and the first column are its headings. The cells are text.
std::string table(const std::vector<std::vector<std::string>>& rows);

/// One headline metric. All arguments are HTML.
std::string tile(std::string_view name, std::string_view value, std::string_view beside = "");

/// A whole page, with the style sheet. `body` is HTML.
std::string document(std::string_view title, std::string_view body);

/// "97.80%", or "n/a" for NaN.
std::string percent(double share, int decimals = 2);

}  // namespace convlet::html
