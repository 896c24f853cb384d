// Finds the tables that describe a folder's data, and chooses between them and its class folders.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "app/datasets/layouts/labelling.h"
#include "app/datasets/load/groups.h"
#include "app/datasets/load/targets.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// With more tables, as when each image has a text file, only those with a known name are opened.
constexpr std::size_t max_unnamed_tables = 12;

struct TableName {
  fs::path path;
  std::optional<Split> split{};
  int rank = 0;  // 0 for any name, 1 as metadata.csv, 2 as train_labels.csv, 3 as train.csv
  bool is_text = false;
};

std::vector<TableName> table_names(const Listing& listing) {
  std::vector<TableName> names;
  std::size_t unnamed = 0;
  const auto add = [&](const Listing& from) {
    for (const std::string& file : from.files) {
      if (!has_table_name(file)) continue;
      const std::vector<std::string> words = words_of(file.substr(0, file.find('.')));
      const auto says = [&](std::initializer_list<std::string_view> any) {
        return std::ranges::any_of(words, [&](const auto& word) { return is_one_of(word, any); });
      };
      if (says({"submission", "samplesubmission", "log", "history", "metrics", "results", "preds",
                "predictions", "readme", "license", "licence", "boxes"}))
        continue;
      TableName name{from.folder / file, split_named(file), 0, contains(lower_case(file), ".txt")};
      if (!words.empty() && split_named(words.back())) name.split = split_named(words.back());
      if (says(
              {"labels", "label", "manifest", "metadata", "annotations", "classes", "groundtruth"}))
        name.rank = words.size() == 1 && says({"labels", "manifest"}) ? 2 : 1;
      if (name.split) name.rank = !words.empty() && split_named(words.back()) ? 3 : 2;
      // Such as train_0001.txt beside train_0001.jpg.
      if (name.is_text &&
          std::ranges::count_if(file, [](char c) { return c >= '0' && c <= '9'; }) > 1)
        name.rank = 0;
      if (name.rank > 0 || ++unnamed <= max_unnamed_tables) names.push_back(std::move(name));
    }
  };
  add(listing);
  for (const std::string& folder : listing.folders)
    if (holds_tables(folder)) add(Listing(listing.folder / folder));
  if (unnamed > max_unnamed_tables)
    std::erase_if(names, [](const TableName& name) { return name.rank == 0; });

  std::vector<std::string> splits;
  for (const TableName& name : names)
    if (name.split && splits.size() < 100) splits.push_back(name.path.stem().string());
  for (TableName& name : names)
    if (name.split && name.split == split_named(name.path.stem().string()))
      name.split = split_among(name.path.stem().string(), splits);
  return names;
}

bool has_labels(const std::optional<Source>& source) { return source && source->has_answers(); }

/// Whether the folders and the table divide the images into the same classes.
bool agree(const Source& folders, const Source& table) {
  if (table.labels.of_image.empty()) return false;
  std::unordered_map<std::string, std::int32_t> folder_of;
  for (std::size_t i = 0; const std::string& file : folders.listed)
    folder_of[normal_path(file)] = folders.labels.of_image[i++];
  std::map<std::int32_t, std::int32_t> forth;
  std::map<std::int32_t, std::int32_t> back;
  for (std::size_t i = 0; const std::string& file : table.listed) {
    const std::int32_t label = table.labels.of_image[i++];
    const auto found = folder_of.find(normal_path(file));
    if (found == folder_of.end() ||
        forth.emplace(label, found->second).first->second != found->second ||
        back.emplace(found->second, label).first->second != label)
      return false;
  }
  return true;
}

using FileSet = std::unordered_set<std::string>;

void add_files(const std::optional<Source>& source, FileSet& files) {
  if (!source) return;
  for (const std::string& file : source->listed) files.insert(normal_path(file));
  for (const auto& [image, mask] : source->mask_by_file) files.insert(normal_path(mask));
}

void remove_files(const FileSet& files, std::optional<Source>& source) {
  if (!source || source->read || files.empty()) return;
  const NameList all = std::exchange(source->listed, {});
  const Labels labels = std::exchange(source->labels, {});
  for (std::size_t i = 0; const std::string& file : all) {
    if (!files.contains(normal_path(file))) {
      source->listed.push_back(file);
      source->labels.add_from(labels, i);
    }
    ++i;
  }
  if (source->listed.empty()) source.reset();
}

TableReading read_table(const Table& table, ImageFinder& finder, const Search& search,
                        TablePlace place) {
  if (table.kind == Table::Kind::features) return read_feature_table(table, search, place);
  return table.kind == Table::Kind::manifest ? read_manifest(table, finder, search, place)
                                             : read_pixel_table(table, search, place);
}

bool has_mask_column(const Table& table) {
  for (std::size_t c = 0; c < table.width && table.kind == Table::Kind::manifest; ++c)
    if (is_mask_column(table, c, table.image_column)) return true;
  return false;
}

/// The best table of a folder for each split.
class TableChoice {
 public:
  TableChoice(const Listing& listing, FolderReading& folders, const Search& search, bool in_split)
      : folders_(folders), search_(search), in_split_(in_split), owner_(listing.folder.string()) {
    const Source* first = folders.sources.first();
    has_classes_ = first != nullptr && first->labels.names.size() > 1 && !folders.may_be_shards &&
                   search.options.label_column.empty() && search.options.target.empty();
    for (const TableName& name : table_names(listing)) consider(name);
    for (const Split split : all_splits) {
      const std::string& tie = ties_.at(static_cast<std::size_t>(split));
      if (tie.empty()) continue;
      fail("{} has two tables that could be its data, {} and {}; give the path of the right one",
           owner_, fs::path(sources[split].value().name).filename().string(), tie);
    }
    // A table of all images may come with a table of the held-out ones, which are then not trained
    // on.
    if (sources[Split::train] && !is_named_for_training) {
      FileSet held_out;
      for (const Split split : {Split::validation, Split::test})
        if (sources[split] && sources[split].value().name != sources[Split::train].value().name)
          add_files(sources[split], held_out);
      remove_files(held_out, sources[Split::train]);
    }
  }

  Sources sources;
  bool is_sure = false;  // the training table's label column was named, and not guessed
  bool is_named_for_training = false;
  std::vector<std::string> warnings;

 private:
  bool is_data(const Table& table, const TableName& name) const {
    const DatasetOptions& options = search_.options;
    const std::string& wanted = options.target.empty() ? options.label_column : options.target[0];
    if (!wanted.empty() && !table.column_called(wanted) && name.rank < 2) return false;
    if (targets_are_masks(options.objective) && !folders_.sources.empty() &&
        (table.kind != Table::Kind::manifest || table.share_found == 0))
      return false;
    // Predictions that `predict` wrote are not labels.
    if (name.rank == 0 && table.column(std::array<std::string_view, 2>{"confidence", "entropy"}))
      return false;
    if (table.kind == Table::Kind::features)
      return !name.is_text &&
             (name.rank >= 2 || !wanted.empty() || !options.spec.table.inputs.empty());
    if (table.kind == Table::Kind::manifest)
      return table.share_found > (name.rank > 0 && !name.is_text ? 0 : 0.5) || must_read(name);
    const bool is_large = table.kind == Table::Kind::pixel_cell || table.width >= 64;
    if (name.is_text) return false;
    return folders_.sources.empty()
               ? is_large || name.rank >= 2
               : is_large && name.rank >= 2 && !(has_classes_ && folders_.has_splits);
  }

  /// Whether an error in this table is fatal, and not a reason to skip it.
  bool must_read(const TableName& name) const {
    return name.rank >= 2 && !name.is_text && !has_classes_ &&
           (search_.wants_labels || folders_.sources.empty());
  }

  void consider(const TableName& name) {
    const bool may_hold_groups =
        !search_.options.group.empty() && search_.options.group != no_groups;
    if (name.rank == 0 && !search_.wants_labels && !folders_.sources.empty()) return;
    // Folders of images and of masks look like two classes, unless a table pairs them.
    const bool must_have_masks = name.rank == 0 && has_classes_ && !may_hold_groups;
    const fs::path folder = name.path.parent_path();
    ImageFinder& finder = finders_.try_emplace(folder, folder, search_).first->second;
    bool is_wanted = name.rank > 0 && name.path.extension() == ".jsonl";
    try {
      const std::optional<Table> table =
          Table::open(name.path, finder, search_, !folders_.sources.empty());
      if (!table && must_read(name) && name.rank == 3) no_rows(name.path);
      is_wanted = table && is_data(*table, name) && (!must_have_masks || has_mask_column(*table));
      if (!is_wanted) return;
      const bool splits_by_folder = folders_.has_splits && !name.split;
      offer(read_table(
                *table, finder, search_,
                {in_split_ ? Split::train : name.split.value_or(Split::train), splits_by_folder}),
            name);
    } catch (const Error& error) {
      const bool is_needed = is_wanted && (name.rank > 0 || !search_.options.target.empty()) &&
                             !has_classes_ && search_.wants_labels;
      if (error.kind() == ErrorKind::interrupted || must_read(name) || is_needed) throw;
      if (is_wanted && search_.wants_labels)
        warnings.push_back(fmt::format("a table is ignored: {}", error.what()));
    }
  }

  void offer(TableReading reading, const TableName& name) {
    for (const Split split : all_splits) {
      std::optional<Source>& source = reading.sources[split];
      if (!source) continue;
      if (in_split_ && split != Split::train && reading.sources[Split::train])
        fail("{} lies in the folder of one split, but has several; give its path as the data",
             name.path.string());
      const Split place = in_split_ ? Split::train : split;
      const auto index = static_cast<std::size_t>(place);
      const Priority priority{has_labels(source), name.rank, !name.is_text};
      if (sources[place] && priority == priorities_.at(index))
        ties_.at(index) = name.path.filename().string();
      if (sources[place] && priority <= priorities_.at(index)) continue;
      ties_.at(index).clear();
      priorities_.at(index) = priority;
      sources[place] = *source;
      if (place != Split::train) continue;
      is_sure = reading.is_sure;
      is_named_for_training = name.split.has_value();
    }
  }

  using Priority = std::tuple<bool, int, bool>;

  FolderReading& folders_;
  const Search& search_;
  bool in_split_;
  std::string owner_;
  bool has_classes_ = false;
  std::map<fs::path, ImageFinder> finders_;
  std::array<Priority, 3> priorities_{};
  std::array<std::string, 3> ties_;
};

/// Whether to take the labels from the tables. If they disagree with the folders, a warning names
/// both.
bool tables_win(TableChoice& tables, FolderReading& folders, const Search& search) {
  std::optional<Source>& table = tables.sources[Split::train];
  std::optional<Source>& folder = folders.sources[Split::train];
  const bool adds_a_split =
      std::ranges::any_of(std::array{Split::validation, Split::test}, [&](Split split) {
        return tables.sources[split] &&
               (!folders.sources[split] ||
                (has_labels(tables.sources[split]) && !has_labels(folders.sources[split])));
      });
  if (!table || !folder || table->read || table->has_masks()) return true;
  if (!search.wants_labels) return adds_a_split || tables.sources[Split::test].has_value();
  if (!has_labels(table)) return !has_labels(folder) && adds_a_split;
  if (folder->labels.names.size() < 2 || !search.options.label_column.empty() ||
      !search.options.target.empty())
    return true;

  const bool is_intended = adds_a_split || (tables.is_named_for_training && !folders.has_splits);
  if (folder->read || agree(*folder, *table)) return is_intended;
  if (const std::string& layout = search.options.spec.layout; !layout.empty())
    return layout != "folders";
  if (folders.may_be_shards) return true;
  const bool wins = is_intended || tables.is_sure;
  (wins ? *table : *folder)
      .warnings.push_back(fmt::format(
          wins ? fmt::runtime("the labels are taken from {0}, and not from the {1}, which differ; "
                              "move the table away to use those, or choose a column with {2}")
               : fmt::runtime("the labels are taken from the {1}, and not from {0}, which differs; "
                              "to use the table, name its column with {2}"),
          table->name, folder->layout, option("label_column")));
  return wins;
}

/// A table may give the images' groups and subgroups even where their folders give the labels.
void copy_groups(const Sources& tables, Sources& folders) {
  for (const std::optional<Source>& table : tables.splits) {
    if (!table) continue;
    const Source& from = *table;
    for (std::optional<Source>& folder : folders.splits) {
      if (!folder) continue;
      Source& to = *folder;
      if (!from.group_by_file.empty()) to.group_column = from.group_column;
      to.group_by_file.insert(from.group_by_file.begin(), from.group_by_file.end());
      to.subgroup_by_file.insert(from.subgroup_by_file.begin(), from.subgroup_by_file.end());
      to.columns = from.columns;
    }
  }
}

/// Reads a table as the whole data set. The split in its name only helps to find its images.
Sources read_only_table(const Table& table, ImageFinder& finder, const Search& search,
                        Split named) {
  Sources sources =
      read_table(table, finder, search, {named, false, search.wants_all_rows}).sources;
  if (named != Split::train && sources[named] &&
      sources[named].value().table.names_of(ColumnType::split).empty() &&
      std::ranges::count_if(sources.splits, [](auto& split) { return split.has_value(); }) == 1)
    std::swap(sources[named], sources[Split::train]);
  return sources;
}

}  // namespace

Sources with_tables(const Listing& listing, FolderReading folders, const Search& search,
                    bool in_split) {
  TableChoice tables(listing, folders, search, in_split);
  copy_groups(tables.sources, folders.sources);
  if (tables.sources.empty() || !tables_win(tables, folders, search)) {
    if (Source* first = folders.sources.first())
      std::ranges::move(tables.warnings, std::back_inserter(first->warnings));
    return std::move(folders.sources);
  }

  FileSet listed;
  for (const std::optional<Source>& table : tables.sources.splits) add_files(table, listed);
  for (const Split split : all_splits) {
    std::optional<Source>& table = tables.sources[split];
    std::optional<Source>& rest = folders.sources[split];
    if (table && !has_labels(table) && has_labels(rest) && folders.has_splits &&
        search.wants_labels) {
      table = std::move(rest);
      continue;
    }
    remove_files(listed, rest);
    if (!rest) continue;
    if (!table &&
        (folders.has_splits || (rest->labels.names.size() > 1 && !folders.may_be_shards))) {
      table = std::move(rest);
    } else if (!rest->read && !listed.empty()) {
      (table ? *table : *tables.sources.first()).skip_images(rest->listed, rest->name, "table");
    }
  }
  std::ranges::move(tables.warnings, std::back_inserter(tables.sources.first()->warnings));
  return std::move(tables.sources);
}

Sources table_file(const fs::path& path, const Search& search) {
  ImageFinder finder(path.parent_path(), search);
  const std::optional<Table> table = Table::open(path, finder, search);
  if (!table) no_rows(path);
  return read_only_table(*table, finder, search,
                         split_named(path.stem().string()).value_or(Split::train));
}

Sources table_in_memory(const std::shared_ptr<const Frame>& frame, const Search& search) {
  ImageFinder finder(search);
  const std::optional<Table> table = Table::open(frame, finder, search);
  if (!table) no_rows(frame->name);
  return read_only_table(*table, finder, search, Split::train);
}

}  // namespace convlet
