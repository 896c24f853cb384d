#include "app/report/html.h"

#include <fmt/core.h>

#include <cmath>

#include "app/report/report.h"
#include "app/system/base64.h"

namespace convlet::html {
std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string image(const Picture& thumbnail, std::string_view description) {
  if (thumbnail.shape.height * thumbnail.shape.width == 1) return {};
  const bool is_photo = thumbnail.pixels.size() > 10'000;  // as a PNG it would be ten times larger
  return fmt::format(
      R"(<div class="zoom" tabindex="0"><img src="data:image/{0};base64,{1}" alt="{2}" title="{2}"></div>)",
      is_photo ? "jpeg" : "png",
      to_base64(is_photo ? encode_jpeg(thumbnail) : encode_png(thumbnail)), escape(description));
}

std::string image(const Images& images, std::size_t index, std::string_view description) {
  return image(thumbnail(displayable(images, index)), description);
}

std::string file_name(std::string_view path) {
  return fmt::format("<span class='file' title='{}'>{}</span>", escape(path),
                     escape(path.substr(path.find_last_of("/\\") + 1)));
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    text += "<tr>";
    for (const std::string& cell : row)
      text += fmt::format("<{0}>{1}</{0}>",
                          &row == rows.data() || &cell == row.data() ? "th" : "td", escape(cell));
    text += "</tr>\n";
  }
  return fmt::format("<div class='scroll'><table>{}</table></div>", text);
}

std::string tile(std::string_view name, std::string_view value, std::string_view beside) {
  return fmt::format("<li><span>{}</span><b>{}</b><span>{}</span></li>\n", name, value, beside);
}

std::string document(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Convlet: {}</title>
<style>
{}</style>
</head>
<body>
{}</body>
</html>
)",
                     escape(title), std::string(report_style.begin(), report_style.end()), body);
}

std::string figure(std::string_view title, std::string_view plot, std::string_view how_to_read,
                   std::string_view style) {
  return fmt::format("<figure class='{}'><h2>{}</h2>\n{}\n<figcaption>{}</figcaption></figure>\n",
                     style, title, plot, how_to_read);
}

std::string percent(double share, int decimals) {
  if (std::isnan(share)) return "n/a";
  return fmt::format("{:.{}f}%", 100 * share, decimals);
}

}  // namespace convlet::html
