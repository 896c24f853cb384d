// A table of image files and their labels.
#include <algorithm>

#include "data/classes.h"
#include "data/readers/csv.h"
#include "data/readers/image_file.h"
#include "data/readers/readers.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Paths start at the manifest, or at a folder of images beside it. They may be Windows's.
std::string locate(std::string cell, const fs::path& manifest) {
  const fs::path folder = manifest.parent_path();
  std::error_code ignored;
  if (!fs::exists(folder / cell, ignored)) std::ranges::replace(cell, '\\', '/');
  const std::string stem = manifest.stem().string();
  for (const char* suffix : {"", ".jpg", ".png", ".jpeg"})
    for (const std::string& inner :
         {std::string(), stem, stem + "_images", std::string("images"), std::string("train")})
      if (const fs::path path = folder / inner / (cell + suffix);
          fs::is_regular_file(path, ignored))
        return path.string();
  if (!is_utf8(cell)) not_utf8(manifest);
  return (folder / cell).string();  // to be reported with the other bad files
}

std::size_t path_column(const Table& table) {
  const Csv::Row& row = table.first_row;
  if (const auto named = table.column({"path", "filepath", "imagepath", "file", "filename"}))
    return *named;
  const auto found = std::ranges::find_if(row, [&](const std::string& cell) {
    return has_image_name(cell) || is_image_file(locate(cell, table.path));
  });
  return found != row.end() ? found - row.begin() : table.label_column() == 0 ? 1 : 0;
}

std::optional<std::size_t> label_column(const Table& table, std::size_t paths,
                                        std::optional<std::size_t> splits) {
  if (table.label_column()) return table.label_column();
  std::vector<std::size_t> others;
  for (std::size_t c = 0; c < std::max(table.header.size(), table.first_row.size()); ++c)
    if (c != paths && c != splits && !table.is_index(c)) others.push_back(c);
  if (others.size() > 1)
    fail("{} has {} columns that could hold the class; head the right one 'label'",
         table.path.string(), others.size());
  return others.empty() ? std::nullopt : std::optional(others[0]);
}

}  // namespace

Sources read_manifest(const Table& table) {
  const std::size_t paths = path_column(table);
  const std::optional<std::size_t> splits =
      table.column({"split", "set", "subset", "partition", "usage"});
  const std::optional<std::size_t> labels = label_column(table, paths, splits);
  const std::size_t width = std::max(table.header.size(), table.first_row.size());

  Sources sources;
  table.for_each_row([&](const Csv& csv) {
    const auto cell = [&](std::size_t column) {
      return column < csv.row().size() ? csv.row()[column] : "";
    };
    if (csv.row().size() > width)
      csv.fail_here(fmt::format("there are {} cells, not {}; put a name with '{}' in quotes",
                                csv.row().size(), width, table.separator));
    if (cell(paths).empty()) csv.fail_here("the path is empty; give it one, or remove the row");
    const std::optional<Split> split = splits ? split_named(cell(*splits)) : Split::train;
    if (!split)
      csv.fail_here(fmt::format("'{}' is not a split; write train, validation or test",
                                printable(cell(*splits))));

    std::optional<Source>& source = sources[*split];
    if (!source)
      source = {.name = table.path.string(),
                .how_to_label = "add a column headed 'label'",
                .typed_labels = true};
    source->files.push_back(locate(cell(paths), table.path));
    source->labels.add(labels ? label_in(csv, *labels) : "");
  });
  return sources;
}

}  // namespace convlet
