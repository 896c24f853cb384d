// Decides which folders are classes, which are splits, and which only wrap other folders.
#include <algorithm>
#include <set>
#include <utility>

#include "app/datasets/layouts/readers.h"
#include "app/datasets/load/targets.h"
#include "app/formats/image_file.h"
#include "app/samples/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr int max_wrapper_depth = 8;
constexpr const char* by_names = "file names that start with the class";

struct Walk {
  const Search& search;
  const std::function<bool(const Listing&)>& visit;
  bool skip_unreadable;
  std::vector<fs::path> above{};

  bool enter(const fs::path& folder) {
    stop_if_asked(search.options.should_stop);
    std::error_code ignored;
    const fs::path real = fs::canonical(folder, ignored);
    if (!real.empty() && std::ranges::any_of(above, [&](const fs::path& seen) {
          return std::ranges::mismatch(real, seen).in1 == real.end();
        }))
      return true;
    std::vector<std::string> folders;
    {
      std::optional<Listing> listing;
      try {
        listing.emplace(folder);
      } catch (const Error&) {
        if (skip_unreadable) return true;
        throw;
      }
      if (!visit(*listing)) return false;
      folders = std::move(listing->folders);
    }
    above.push_back(real);
    const bool go_on =
        std::ranges::all_of(folders, [&](const std::string& name) { return enter(folder / name); });
    above.pop_back();
    return go_on;
  }
};

/// Like walk_folders, but a link that leads back to `listing` is not followed either.
void walk_subfolder(const Listing& listing, const std::string& name, const Search& search,
                    const std::function<bool(const Listing&)>& visit) {
  std::error_code ignored;
  Walk{search, visit, false, {fs::canonical(listing.folder, ignored)}}.enter(listing.folder / name);
}

bool has_own_images(const Listing& listing) {
  return std::ranges::any_of(listing.files, has_image_name) ||
         std::ranges::any_of(listing.files, [&](const std::string& name) {
           return !has_table_name(name) && is_image_file(listing.folder / name);
         });
}

std::vector<std::string> folders_with_images(const Listing& listing, const Search& search) {
  std::vector<std::string> names;
  for (const std::string& name : listing.folders)
    walk_subfolder(listing, name, search, [&](const Listing& inner) {
      if (!has_own_images(inner)) return true;
      names.push_back(name);
      return false;
    });
  return names;
}

/// The folder's name without any archive extension: cat.zip gives "cat".
std::string class_of_folder(const std::string& name) {
  if (!has_archive_name(name)) return name;
  const fs::path stem = fs::path(name).stem();
  return (has_archive_name(stem) ? stem.stem() : stem).string();
}

bool is_generic_image_word(const std::string& name) {
  return is_one_of(lower_case(name), {"images", "image", "imgs", "img", "jpegimages", "data",
                                      "photos", "pictures", "unlabeled", "unlabelled"});
}

/// Whether most names look like shards or splits, such as images_part_1, or "images" and "test".
bool may_not_be_classes(const std::vector<std::string>& names) {
  const auto is_shard_name = [](const std::string& name) {
    return split_named(name) || std::ranges::any_of(words_of(name), [](const std::string& word) {
             return is_generic_image_word(word) ||
                    is_one_of(word, {"part", "batch", "shard", "fold"});
           });
  };
  return 2 * std::ranges::count_if(names, is_shard_name) > std::ssize(names);
}

void add_images(const Listing& listing, const std::string& label, Source& source) {
  for (const std::string& name : listing.files)
    if (std::string path = (listing.folder / name).string(); is_image_file(path))
      source.add(path, label);
    else
      source.skipped.push_back({std::move(path), "it is not an image"});
}

/// Takes the labels from the file names, if all are like cat.0.jpg, Persian_12.jpg or dog (3).png.
void label_by_names(Source& source) {
  Labels labels;
  bool dotted = true;
  for (const std::string& file : source.listed) {
    const std::string stem = fs::path(file).stem().string();
    const std::size_t digits = stem.find_last_not_of("0123456789)");
    const std::size_t end = stem.find_last_not_of("._- (", digits);
    if (digits == std::string::npos || digits + 1 == stem.size() || end == digits ||
        end == std::string::npos)
      return;
    dotted = dotted && stem[digits] == '.';
    labels.add(stem.substr(0, end + 1));
  }
  const auto is_class = [](const std::string& name) {
    const std::vector<std::string> words = words_of(name);
    return name.find_first_of("0123456789") == std::string::npos &&
           std::ranges::none_of(words, [](const std::string& word) {
             return is_generic_image_word(word) ||
                    is_one_of(word, {"dsc", "dscn", "pxl", "photo", "pic", "frame", "screenshot",
                                     "scan", "test", "val", "mask"});
           });
  };
  if (labels.names.size() < 2 || !std::ranges::all_of(labels.names, is_class) ||
      (!dotted && 2 * labels.names.size() > labels.of_image.size()))
    return;
  if (!dotted)
    source.warnings.push_back(fmt::format(
        "the classes of {} are taken from its file names, such as '{}' and '{}'; if those are "
        "wrong, put the images of each class in a subfolder",
        source.name, printable(labels.names[0]), printable(labels.names[1])));
  source.labels = std::move(labels);
  source.layout = by_names;
}

void leave_out(Source& source, const fs::path& folder, const char* reason, const char* fix) {
  source.skipped.push_back({folder.string(), reason});
  source.warnings.push_back(fmt::format("{} is left out, as {}; {}", folder.string(), reason, fix));
}

FolderReading class_folders(const Listing& listing, const std::vector<std::string>& classes,
                            const Search& search) {
  Source blank{listing.folder.string(),
               "put the images of each class in a subfolder, or list them in a path,label file"};
  blank.layout = classes.empty() ? "a folder of images" : "class folders";
  FolderReading reading{{{blank}}, false, may_not_be_classes(classes)};
  Source& source = reading.sources[Split::train].value();
  add_images(listing, "", source);
  for (const std::string& name : listing.folders)
    if (!std::ranges::binary_search(classes, name))
      source.skipped.push_back(
          {(listing.folder / name).string(), "it has no images, so it is not a class"});

  // As in cat/train and cat/test.
  const bool has_splits_inside =
      classes.size() > 1 && std::ranges::all_of(classes, [&](const std::string& name) {
        const Listing inner(listing.folder / name);
        return !has_own_images(inner) && std::ranges::all_of(inner.folders, [](const auto& split) {
          return split_named(split).has_value();
        });
      });
  for (const std::string& name : TargetNames::sorted(classes).names) {
    const Listing inner(listing.folder / name);
    if (classes.size() > 2 && inner.folders.size() + 1 >= classes.size() &&
        std::ranges::all_of(classes, [&](const std::string& other) {
          return other == name || std::ranges::binary_search(inner.folders, other);
        })) {
      leave_out(source, inner.folder, "it holds the class folders again",
                "if it is a class, rename its subfolders");
      continue;
    }
    const std::string label = class_of_folder(name);
    const auto add_to = [&](Source& to) {
      return [&to, &label](const Listing& below) { return add_images(below, label, to), true; };
    };
    if (!has_splits_inside) {
      walk_subfolder(listing, name, search, add_to(source));
      continue;
    }
    for (const std::string& split : inner.folders) {
      std::optional<Source>& to = reading.sources[split_among(split, inner.folders).value()];
      if (!to) to = blank;
      to->layout = "class folders with splits inside";
      walk_subfolder(inner, split, search, add_to(*to));
    }
  }
  if (classes.empty() && search.wants_labels) label_by_names(source);
  for (std::optional<Source>& split : reading.sources.splits)
    if (split && split->listed.empty()) split.reset();
  reading.has_splits = has_splits_inside;
  return reading;
}

/// Whether the subfolders are splits. A class may be called "train" too, so `warning` is set if
/// both readings are plausible.
bool holds_splits(const Listing& listing, const std::vector<std::string>& with_images,
                  std::string& warning) {
  std::vector<std::string> others;
  std::set<Split> splits;
  std::optional<Listing> train;
  for (const std::string& name : with_images.empty() ? listing.folders : with_images) {
    const std::optional<Split> split = split_named(name);
    if (split) splits.insert(*split);
    if (split == Split::train && !train) train.emplace(listing.folder / name);
    if (!split && !with_images.empty()) others.push_back(name);
  }
  if (splits.empty() || others.empty()) return !splits.empty();
  if (!train) return false;

  const bool has_classes = !train->folders.empty() && !has_own_images(*train);
  const auto is_extra = [&](const std::string& name) {
    const auto shares_a_class = [&] {
      const Listing inner(listing.folder / name);
      return std::ranges::find_first_of(inner.folders, train->folders) != inner.folders.end();
    };
    return std::ranges::any_of(words_of(name),
                               [](const std::string& word) {
                                 return word.starts_with("pred") || word.starts_with("unlabel") ||
                                        is_one_of(word, {"meta", "extra", "sample", "samples",
                                                         "examples", "inference", "masks"});
                               }) ||
           (others.size() == 1 && shares_a_class());
  };
  if (std::ranges::all_of(others, is_extra) || (has_classes && splits.size() > 1)) return true;
  if (has_classes || splits.size() > 1)
    warning = fmt::format(
        "{} is taken for a class, like {}; if it is the training split, give it as the data, or "
        "move the other folders away",
        train->folder.string(), printable(others[0]));
  return false;
}

Sources read_folder(const Listing& listing, const Search& search, bool in_split, int depth);

FolderReading split_folders(const Listing& listing, const std::vector<std::string>& with_images,
                            const Search& search) {
  FolderReading reading{{}, true};
  Source others;
  for (const std::string& name : listing.folders) {
    const fs::path folder = listing.folder / name;
    const std::optional<Split> split = split_among(name, listing.folders);
    if (!split && std::ranges::binary_search(with_images, name)) {
      leave_out(others, folder, "it is not named as a train, validation or test split",
                "rename it if it is one");
      continue;
    }
    Sources inner;  // not `Sources()`, whose flags GCC 12 at -O3 reads before it clears them
    if (split) inner = read_folder(Listing(folder), search, true, 0);
    Source* source = inner.first();
    const std::optional<Source>& taken = reading.sources[split.value_or(Split::train)];
    if (source == nullptr)
      others.skipped.push_back({folder.string(), "it has no images"});
    else if (taken && lower_case(taken->name) == lower_case(source->name) &&
             taken->listed.size() == source->listed.size())
      leave_out(others, folder, "another folder has its name in other letter case",
                "rename it if it is no copy");
    else
      reading.sources.add(split.value(), std::move(*source), listing.folder.string());
  }
  // Images outside the split folders are the training split only if there is no other.
  Sources loose = class_folders(listing, {}, search).sources;
  if (Source* images = loose.first(); images != nullptr && !reading.sources[Split::train]) {
    images->skipped.clear();
    reading.sources[Split::train] = std::move(*images);
  } else if (images != nullptr) {
    others.skip_images(images->listed, images->name, "split");
  }
  Source* first = reading.sources.first();
  if (first == nullptr) return reading;
  std::ranges::move(others.skipped, std::back_inserter(first->skipped));
  std::ranges::move(others.warnings, std::back_inserter(first->warnings));
  // Held-out file names give labels only if the training files' names do, or if they match its
  // classes.
  for (std::optional<Source>& source : reading.sources.splits)
    if (source && source->layout == by_names && first->layout != by_names) {
      const std::set known(first->labels.names.begin(), first->labels.names.end());
      if (std::ranges::all_of(source->labels.names,
                              [&](auto& name) { return known.contains(name); }))
        continue;
      source->labels = {};
      source->labels.of_image.assign(source->listed.size(), Labels::none);
      source->layout = "a folder of images";
      source->warnings.clear();
    }
  return reading;
}

FolderReading read_images(const Listing& listing, const Search& search, bool in_split, int depth) {
  const std::vector<std::string> with_images = folders_with_images(listing, search);
  std::string warning;
  if (!in_split && holds_splits(listing, with_images, warning))
    return split_folders(listing, with_images, search);

  // A single subfolder with all the images may be only a wrapper, as in train/train and val/images.
  if (with_images.size() == 1 && depth < max_wrapper_depth && !has_own_images(listing)) {
    const std::string& name = with_images[0];
    const Listing inner(listing.folder / name);
    const bool is_wrapper = is_generic_image_word(name) || has_archive_name(name) ||
                            name == class_of_folder(listing.folder.filename().string()) ||
                            (in_split ? split_named(name).has_value() : !has_own_images(inner));
    if (is_wrapper || (!in_split && inner.folders.empty())) {
      Sources sources = read_folder(inner, search, in_split, depth + 1);
      const Source* first = sources.first();
      if (is_wrapper || (first != nullptr && first->labels.names.size() > 1))
        return {sources, sources[Split::validation] || sources[Split::test]};
    }
  }
  FolderReading reading = class_folders(listing, with_images, search);
  if (!warning.empty() && !reading.sources.empty())
    reading.sources.first()->warnings.push_back(warning);
  return reading;
}

/// False where the images are only predicted or shown.
bool cares_about_labels(const Search& search) {
  return search.wants_labels && (search.options.need_labels || search.options.warn_if_unlabelled);
}

/// Whether the images have no classes, or their classes may be folders of images and annotations.
bool lacks_classes(const Source& source, const Search& search) {
  const std::vector<std::string>& classes = source.labels.names;
  // An existing model, whose spec has the pixels, may be evaluated on only one of its classes.
  const std::size_t enough = search.options.spec.pixels ? 1 : 2;
  return classes.size() < enough || std::ranges::any_of(classes, [](const std::string& name) {
           return is_generic_image_word(name) || lower_case(name).ends_with("_images");
         });
}

void refuse_boxes(const Listing& listing, Source& source, const Search& search) {
  std::string found = boxes_below(listing.folder, search);
  if (found.empty()) return;
  // A warning may name a table that has the classes but needs an option.
  if (!source.labels.names.empty())
    fail("{}{}", found, source.warnings.empty() ? "" : ". Also, " + source.warnings.back());
  source.how_to_label = std::move(found);
}

Sources read_folder(const Listing& listing, const Search& search, bool in_split, int depth) {
  FolderReading folders;
  try {
    folders = read_images(listing, search, in_split, depth);
  } catch (const Error& error) {
    // A table may tell apart what the folders do not, such as train_images and train_masks.
    if (error.kind() != ErrorKind::input) throw;
    if (Sources tables = with_tables(listing, {}, search, in_split); tables[Split::train])
      return tables;
    throw;
  }
  return with_tables(listing, std::move(folders), search, in_split);
}

}  // namespace

void walk_folders(const fs::path& folder, const Search& search,
                  const std::function<bool(const Listing&)>& visit, bool skip_unreadable) {
  Walk{search, visit, skip_unreadable}.enter(folder);
}

// Masks and boxes are ignored beside labelled images, unless the masks would be read as samples.
Sources find_images_and_tables(const Listing& listing, const Search& search) {
  const bool wants_masks = targets_are_masks(search.options.objective);
  if (wants_masks)
    if (Sources masks = find_masks(listing, search); !masks.empty()) return masks;
  if (wants_masks || !search.wants_labels ||
      (search.options.objective && !cares_about_labels(search)))
    return read_folder(listing, search, false, 0);

  Sources sources;
  try {
    sources = read_folder(listing, search, false, 0);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::input) throw;
    if (Sources masks = find_masks(listing, search); !masks.empty()) return masks;
    if (const std::string boxes = boxes_below(listing.folder, search);
        !boxes.empty() && cares_about_labels(search))
      fail("{}", boxes);
    throw;
  }
  Source* first = sources.first();
  if (first == nullptr || first->read || sources.has_masks() ||
      (first->from_table && first->labels.names.size() > 1))
    return sources;
  const bool is_unlabelled = lacks_classes(*first, search);
  const auto is_among_masks = [](const std::string& file) {
    return contains(file, "/masks/") || contains(file, "\\masks\\");
  };
  if (is_unlabelled || std::ranges::any_of(first->listed, is_among_masks) ||
      masks_among(first->listed, search))
    if (Sources masks = find_masks(listing, search); !masks.empty()) {
      // A table may have classes, but need an option.
      for (const std::string& warning : first->warnings)
        if (warning.starts_with("a table is ignored")) masks.first()->warnings.push_back(warning);
      return masks;
    }
  if (is_unlabelled && cares_about_labels(search)) refuse_boxes(listing, *first, search);
  return sources;
}

}  // namespace convlet
