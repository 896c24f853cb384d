// A table of image files and their labels or masks.
#include <algorithm>
#include <unordered_map>

#include "app/datasets/layouts/row_labels.h"
#include "app/datasets/load/targets.h"
#include "app/samples/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// A list of paths without labels, such as Food-101's, takes its classes from their folders.
void label_by_folders(Source& source, const fs::path& table) {
  Labels labels;
  for (const std::string& file : source.listed) {
    const fs::path folder = fs::path(file).parent_path();
    if (folder == table.parent_path() || split_named(folder.filename().string())) return;
    labels.add(folder.filename().string());
  }
  if (labels.names.size() < 2) return;
  source.labels = std::move(labels);
  source.layout += " with labels from its folders";
}

/// If ids have no extension, a first row whose image is missing looks like a header. This reports
/// it.
void check_header(const Table& table, const Labelling& labelling, const Source& source) {
  if (labelling.is_sure || labelling.targets.size() != 1 || table.column(image_column_names) ||
      names_an_image(cell_of(table.sample[0], table.image_column)) ||
      std::ranges::count(source.labels.names, cell_of(table.header, labelling.targets[0])) == 0)
    return;
  fail("{} lists the image {}, which is not found; add it, or remove its row", table.path.string(),
       table.title(table.image_column));
}

/// The first sampled row in which the column names an image file, or null.
const Csv::Row* row_with_image(const Table& table, std::size_t column) {
  const auto found = std::ranges::find_if(
      table.sample, [&](const Csv::Row& row) { return names_an_image(cell_of(row, column)); });
  return found == table.sample.end() ? nullptr : &*found;
}

std::optional<std::size_t> find_mask_column(const Table& table, const Search& search) {
  const DatasetOptions& options = search.options;
  const bool is_asked = targets_are_masks(options.objective);
  if (!search.wants_labels || (options.objective && !is_asked)) return std::nullopt;
  std::vector<std::size_t> files, masks;
  for (std::size_t c = 0; c < table.width; ++c) {
    if (c == table.image_column) continue;
    if (row_with_image(table, c) != nullptr) files.push_back(c);
    if (is_mask_column(table, c, table.image_column)) masks.push_back(c);
  }
  const std::optional<std::size_t> named = Labelling::named_label(table, search);
  if (named && std::ranges::count(files, *named) > 0) return named;
  if (!is_asked && (!options.label_column.empty() || !options.target.empty())) return std::nullopt;
  if (masks.empty() && is_asked) masks = files;
  if (masks.size() > 1)
    fail("the columns {} of {} could all hold the masks; choose one with {}", table.titles(masks),
         table.path.string(), option("label_column"));
  return masks.empty() ? std::nullopt : std::optional(masks[0]);
}

/// A bare name is first looked for in the usual folders of masks, since its image may have it too.
std::string find_mask(std::string cell, ImageFinder& finder, const ImageFinder::Hints& hints,
                      const fs::path& folder) {
  std::ranges::replace(cell, '\\', '/');
  for (const char* place : {"masks/", "mask/", "labels/", "label/", ""})
    if (*place == 0 || !contains(cell, "/"))
      if (std::optional<std::string> file = finder.find(place + cell, hints)) return *file;
  return (folder / cell).string();  // to be reported with the other bad files
}

}  // namespace

bool is_mask_column(const Table& table, std::size_t column, std::size_t images) {
  const auto marks = [](const std::string& text) {
    return std::ranges::count_if(words_of(text), is_mask_word);
  };
  const Csv::Row* row = row_with_image(table, column);
  return row != nullptr &&
         (marks(cell_of(table.header, column)) > marks(cell_of(table.header, images)) ||
          marks(cell_of(*row, column)) > marks(cell_of(*row, images)));
}

TableReading read_manifest(const Table& table, ImageFinder& finder, const Search& search,
                           TablePlace place) try {
  const std::optional<std::size_t> masks = find_mask_column(table, search);
  const bool wants_labels =
      search.wants_labels && !masks && !targets_are_masks(search.options.objective);
  std::vector<std::size_t> others;
  for (std::size_t c = 0; c < table.width; ++c)
    if (c != table.image_column && c != masks) others.push_back(c);
  const RowLabels labels(
      table, {table, others, find_group_columns(table, search), {search.options, wants_labels}},
      search.options, place);
  const Labelling& labelling = labels.labelling();
  const fs::path folder = table.path.parent_path();
  const std::string stem = lower_case(table.path.stem().string());

  Sources sources;
  std::unordered_map<std::size_t, std::size_t> label_by_file;  // as hashes
  std::size_t repeats = 0;
  std::string conflict;
  table.for_each_row([&](int row, const Csv::Row& cells) {
    std::string cell = cell_of(cells, table.image_column);
    if (cell.empty())
      table.origin().fail_at(row, "the path is empty; give it one, or remove the row");
    const std::string label = labels.name_of(row);
    Split split = labels.split_of(row);
    std::optional<std::string> file = finder.find(cell, {stem, split, label});
    if (!file) {
      table.origin().check_utf8(cell);
      std::ranges::replace(cell, '\\', '/');
      file = (folder / cell).string();  // to be reported with the other bad files
    } else if (place.splits_by_folder && !labelling.split) {
      const fs::path inner = fs::path(*file).lexically_relative(folder);
      if (inner.has_parent_path()) split = split_named(inner.begin()->string()).value_or(split);
    }

    std::optional<Source>& source = sources[split];
    if (!source) source = labels.source("manifest", "the manifest");
    source->listed.push_back(*file);
    labels.add_label(row, source->labels);
    if (labelling.groups.group)
      source->group_by_file.emplace(normal_path(*file), labels.group_of(row));
    if (const auto subgroup = labels.subgroup_of(row))
      source->subgroup_by_file.emplace(normal_path(*file), *subgroup);
    if (masks && !cell_of(cells, *masks).empty()) {
      table.origin().check_utf8(cell_of(cells, *masks));
      const std::string mask = find_mask(cell_of(cells, *masks), finder, {stem, split}, folder);
      if (normal_path(mask) == normal_path(*file))
        table.origin().fail_at(row, "the mask is the image itself; write its folder before it");
      if (source->mask_by_file.emplace(normal_path(*file), mask).first->second != mask)
        table.origin().fail_at(row,
                               "the image is listed again with another mask, and instances are not "
                               "supported; merge its masks into one");
    }
    if (label.empty()) return;
    const std::hash<std::string> hash;
    const auto [earlier, is_new] = label_by_file.emplace(hash(*file), hash(label));
    repeats += is_new ? 0 : 1;
    if (conflict.empty() && earlier->second != hash(label))
      conflict = fmt::format(
          "{}, {}: {} is listed again with another label, and counts once for each; give "
          "each image one class",
          table.path.string(), table.origin().place(row), printable(cell));
  });

  Source* first = sources.first();
  if (first == nullptr) no_rows(table.path);
  check_header(table, labelling, *first);
  if (!conflict.empty()) first->warnings.push_back(conflict);
  if (repeats > 0) first->notes.push_back(fmt::format("{} rows repeat an image", repeats));
  const std::size_t other_columns = (labelling.split ? 1 : 0) + (labelling.groups.is_named ? 1 : 0);
  for (std::optional<Source>& source : sources.splits) {
    if (source && wants_labels && table.width == 1 + other_columns)
      label_by_folders(*source, table.path);
    if (!source || !masks) continue;
    source->layout += " with masks in column " + table.title(*masks);
    source->table.others.push_back({.name = table.name_of(*masks), .type = ColumnType::target});
  }
  if (const auto label = table.column(label_column_names);
      masks && label && label != masks && !search.options.objective)
    first->warnings.push_back(
        fmt::format("the masks of {} are learnt, and not its column {}; {} chooses that",
                    table.path.string(), table.title(*label), option("label_column")));
  return {std::move(sources), labelling.is_sure || masks};
} catch (const fs::filesystem_error& error) {
  if (error.code() == std::errc::illegal_byte_sequence) fail_not_utf8(table.path.string());
  throw;
}

}  // namespace convlet
