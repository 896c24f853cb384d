#include <fmt/core.h>

#include "app/audit/audit.h"
#include "app/report/html.h"

namespace convlet {
namespace {

constexpr std::size_t most_suspects_shown = 300;
constexpr std::size_t most_groups_shown = 150;
constexpr std::size_t most_copies_shown = 8;

/// `verdict` is HTML.
std::string audited_cell(const AuditedImage& image, const Dataset::Impl& data,
                         const std::string& verdict) {
  return fmt::format(
      "<li>{0}<span class='right' title='{1}'>labelled "
      "<b>{1}</b></span>{2}<span>{3}</span>{4}</li>\n",
      html::image(data[image.split].images, image.index, image.input), html::escape(image.answer),
      verdict, name_of(image.split), html::file_name(image.input));
}

std::string how_many_shown(std::size_t count, std::size_t most) {
  return count > most ? fmt::format(" These are the first {} of {}.", most, count) : "";
}

}  // namespace

std::string audit_page(const Audit& audit, const Dataset::Impl& data) {
  using namespace html;
  std::string suspects;
  for (const Suspect& one :
       std::span(audit.suspects).first(std::min(audit.suspects.size(), most_suspects_shown)))
    suspects += audited_cell(
        one, data,
        fmt::format("<span class='{0}' title='{1}'>{2} <b>{1}</b></span><span>doubt {3}</span>",
                    one.score > 0.5 ? "wrong" : "", escape(one.likely_answer),
                    one.score > 0.5 ? "looks like" : "or else", percent(one.score, 0)));

  std::string groups;
  for (const auto& group :
       std::span(audit.duplicates).first(std::min(audit.duplicates.size(), most_groups_shown))) {
    groups += "<ol class='gallery'>";
    for (const AuditedImage& copy :
         std::span(group).first(std::min(group.size(), most_copies_shown)))
      groups += audited_cell(copy, data, "");
    groups += "</ol>\n";
  }
  const auto across = std::ranges::count_if(audit.duplicates, [](const auto& group) {
    return group.front().split != group.back().split;
  });
  return document(
      data.name,
      fmt::format(
          "<header><h1>What is wrong in {}?</h1></header>\n<ul "
          "class='tiles'>{}{}{}</ul>\n<main>\n{}{}</main>\n",
          escape(data.name), tile("Images", std::to_string(audit.images)),
          tile("Doubted labels", std::to_string(audit.doubted)),
          tile("Groups of duplicates", std::to_string(audit.duplicates.size()),
               fmt::format("{} across splits", across)),
          figure("Labels to check", fmt::format("<ol class='gallery'>{}</ol>", suspects),
                 "Each was judged by a model that never saw it, and the most doubtful come first. "
                 "Those that look like another class are the doubted ones, though some are only "
                 "hard." +
                     how_many_shown(audit.suspects.size(), most_suspects_shown),
                 "whole"),
          figure("Duplicates", fmt::format("<div class='groups'>{}</div>", groups),
                 groups.empty() ? "No two images are nearly the same."
                                : "A copy in another split makes the accuracy too high "
                                  "there, so those come first." +
                                      how_many_shown(audit.duplicates.size(), most_groups_shown),
                 "whole")));
}

}  // namespace convlet
