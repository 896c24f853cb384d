// Pairs the images below a folder with their masks. Two files are a pair if their paths match once
// words such as "images" and "masks" are removed. The one with more words like "mask" is the mask.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "app/datasets/layouts/readers.h"
#include "app/datasets/load/targets.h"
#include "app/formats/image_file.h"
#include "app/samples/classes.h"
#include "app/samples/mask_encoding.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using Words = std::vector<std::string>;

bool is_image_word(std::string_view word) {
  return word.ends_with("images") || is_one_of(word, {"image", "img", "imgs"});
}

/// Like words_of, but numbers and letters of other scripts count too.
Words tokens_of(const std::string& name) {
  Words tokens;
  for (int last = 0; const unsigned char c : lower_case(composed(name))) {
    const int kind = c >= '0' && c <= '9' ? 1 : (c >= 'a' && c <= 'z') || c >= 0x80 ? 2 : 0;
    if (kind != 0 && kind != last) tokens.emplace_back();
    if (kind != 0) tokens.back() += static_cast<char>(c);
    last = kind;
  }
  return tokens;
}

/// "trainannot" becomes "train".
std::string without_role(std::string word) {
  for (const std::string_view role : {"annot", "mask", "label", "seg", "gt", "im"})
    if (const std::size_t at = word.find(role); at != std::string::npos && at > 0) word.resize(at);
  return word;
}

struct Entry {
  std::string path;
  Words folders;  // the tokens of the folders below the data's own
  Words name;
  std::optional<Split> split{};
  std::ptrdiff_t marks = 0;  // how many of the tokens mark a mask

  bool has(const auto& is_wanted) const {
    return std::ranges::any_of(folders, is_wanted) || std::ranges::any_of(name, is_wanted);
  }
};

std::vector<Entry> entries_of(const NameList& files, const fs::path& root) {
  std::vector<Entry> entries;
  std::set<std::string> split_names;
  const auto split_name = [](const Entry& entry) {
    std::string name;
    for (std::string before; const std::string& word : entry.folders) {
      if (name.empty() && split_named(without_role(word))) name = before + ' ' + without_role(word);
      before = is_one_of(word, {"public", "private"}) ? word : "";
    }
    return name;
  };
  for (const std::string& file : files) {
    const fs::path inner = file.substr(root.string().size());
    entries.push_back(
        {file, tokens_of(inner.parent_path().string()), tokens_of(inner.stem().string())});
    split_names.insert(split_name(entries.back()));
  }
  const Words all(split_names.begin(), split_names.end());
  for (Entry& entry : entries) entry.split = split_among(split_name(entry), all);
  return entries;
}

/// Whether most files are in folders named for images or for masks, and both occur.
bool are_named_as_masks(const std::vector<Entry>& entries) {
  std::size_t images = 0, masks = 0;
  for (const Entry& entry : entries)
    if (std::ranges::any_of(entry.folders, is_image_word))
      ++images;
    else if (std::ranges::any_of(entry.folders, is_mask_word))
      ++masks;
  return images > 0 && masks > 0 && 2 * (images + masks) > entries.size();
}

/// Tells the files' roles from their names, and pairs them.
class Pairing {
 public:
  Pairing(std::vector<Entry> all, const std::optional<MaskExample>& example)
      : entries(std::move(all)) {
    if (example) learn_markers(*example);
    for (Entry& entry : entries)
      for (const Words* words : {&entry.folders, &entry.name})
        entry.marks += std::ranges::count_if(*words, [&](auto& word) { return is_marker(word); });
    // The strictest rule that pairs the most images is used for all.
    for (int rule = 0; rule < 4; ++rule)
      if (Pairs found = pair_by(rule); found.size() > masks_of.size()) masks_of = std::move(found);
    add_further_masks();
  }

  using Pairs = std::map<const Entry*, std::vector<const Entry*>>;
  std::vector<Entry> entries;
  Pairs masks_of;

 private:
  bool is_marker(const std::string& word) const {
    return is_mask_word(word) || markers_.contains(word);
  }

  /// If the example's mask has no usual mask word, the words that only its path has become mask
  /// words.
  void learn_markers(const MaskExample& example) {
    const Words image = words_of(fs::path(example.image).replace_extension().string());
    const Words mask = words_of(fs::path(example.mask).replace_extension().string());
    if (std::ranges::count_if(mask, is_mask_word) > std::ranges::count_if(image, is_mask_word))
      return;
    for (const std::string& word : mask)
      if (std::ranges::count(mask, word) > std::ranges::count(image, word) && !split_named(word))
        markers_.insert(word);
  }

  /// Rule 0 compares the whole path, 1 the split and the name, 2 only the name, and 3 the split and
  /// the start of the name.
  std::string key_of(const Entry& entry, int rule) const {
    std::string key = rule == 2 ? "" : name_of(entry.split.value_or(Split::train));
    if (rule == 3) return key + ' ' + pairing_key(entry.path);
    // Fiji saves the mask of 7.tif as "Mask of 7.tif".
    const auto add = [&](const std::string& word) {
      if (!is_marker(word) && !is_image_word(word) && word != "of") key += ' ' + word;
    };
    for (const std::string& word : entry.folders)
      if (rule == 0 && !split_named(without_role(word))) add(word);
    std::ranges::for_each(entry.name, add);
    return key;
  }

  Pairs pair_by(int rule) const {
    std::unordered_map<std::string, std::vector<const Entry*>> groups;
    for (const Entry& entry : entries) groups[key_of(entry, rule)].push_back(&entry);
    Pairs pairs;
    for (auto& [key, group] : groups) {
      std::ranges::stable_sort(group, {}, &Entry::marks);
      if (group.size() > 1 && group[0]->marks < group[1]->marks &&
          group[1]->split.value_or(group[0]->split.value_or(Split::train)) ==
              group[0]->split.value_or(group[1]->split.value_or(Split::train)))
        pairs[group[0]].assign(group.begin() + 1, group.end());
    }
    return pairs;
  }

  /// An image may have a second mask, which only the loosest rule pairs with it.
  void add_further_masks() {
    std::set<const Entry*> taken;
    for (const auto& [image, masks] : masks_of) taken.insert(masks.begin(), masks.end());
    for (const auto& [image, masks] : pair_by(3))
      if (const auto paired = masks_of.find(image); paired != masks_of.end())
        for (const Entry* mask : masks)
          if (!taken.contains(mask)) paired->second.push_back(mask);
  }

  std::set<std::string> markers_;
};

/// Pascal VOC and Cityscapes have instances and coloured copies beside the masks of classes.
const Entry& only_mask(const Entry& image, std::vector<const Entry*> masks) {
  const auto is_instances = [](const Entry* mask) {
    return mask->has([](const std::string& word) {
      return word.starts_with("instance") || word == "segmentationobject";
    });
  };
  if (std::ranges::all_of(masks, is_instances))
    fail(
        "{} marks instances, which are not supported; give masks in which all objects of a class "
        "have one value",
        masks[0]->path);
  std::erase_if(masks, is_instances);
  const auto is_copy = [](const Entry* mask) {
    return mask->has([](const std::string& word) { return word.starts_with("colo"); });
  };
  if (!std::ranges::all_of(masks, is_copy)) std::erase_if(masks, is_copy);
  if (masks.size() > 1)
    fail(
        "both {} and {} could be the mask of {}; merge them into one, move one away, or list the "
        "pairs in an image,mask table",
        masks[0]->path, masks[1]->path, image.path);
  return *masks[0];
}

/// The split of each image's name, if the folder has the lists of Pascal VOC.
std::map<std::string, Split> listed_splits(const fs::path& folder) {
  std::map<std::string, Split> splits;
  for (const std::string name : {"train.txt", "val.txt", "test.txt"})
    if (const fs::path list = folder / "ImageSets" / "Segmentation" / name; is_data_file(list)) {
      std::istringstream lines(read_data_file(list, 256 << 20));
      for (std::string id; lines >> id;) splits.emplace(id, split_named(name).value());
    }
  return splits;
}

/// Whether a folder is named for augmented copies. Beside a number, "aug" is a month.
bool is_augmented(const Entry* entry) {
  const Words& words = entry->folders;
  const auto is_number = [&](std::size_t i) {
    return i < words.size() && parse_number<unsigned>(words[i]).has_value();
  };
  for (std::size_t i = 0; i < words.size(); ++i)
    if (words[i].starts_with("augment") ||
        (words[i] == "aug" && !is_number(i - 1) && !is_number(i + 1)))
      return true;
  return false;
}

bool was_predicted(const Entry& entry) try {
  return entry.path.ends_with(".png") && is_saved_mask(read_data_file(entry.path, 256 << 20));
} catch (const Error&) {
  return false;  // reading the data reports a bad file
}

/// The images alone, in their splits. Other files are left out with a warning.
Sources images_of(const Pairing& pairing, const fs::path& folder) {
  std::set<const Entry*> masks;
  std::ptrdiff_t usual_marks = PTRDIFF_MAX;
  for (const auto& [image, own] : pairing.masks_of) {
    masks.insert(own.begin(), own.end());
    usual_marks = std::min(usual_marks, own[0]->marks);
  }
  const bool has_originals =
      !std::ranges::all_of(pairing.masks_of, is_augmented, &Pairing::Pairs::value_type::first);
  const std::map<std::string, Split> lists = listed_splits(folder);

  Sources sources;
  std::map<std::string, Words> left_out;
  for (const Entry& entry : pairing.entries) {
    if (masks.contains(&entry)) continue;
    const auto listed = lists.find(fs::path(entry.path).stem().string());
    const bool is_alone = !pairing.masks_of.contains(&entry);
    const char* reason =
        is_alone && was_predicted(entry)         ? "a prediction that Convlet saved"
        : is_alone && entry.marks >= usual_marks ? "named as a mask, but of no image"
        : has_originals && is_augmented(&entry)
            ? "an augmented copy, which would leak into validation"
        : !lists.empty() && listed == lists.end() ? "in no list of ImageSets/Segmentation"
        : is_alone && entry.folders.empty() && !pairing.masks_of.begin()->first->folders.empty()
            ? "outside the folders of images"
            : nullptr;
    if (reason != nullptr) {
      left_out[reason].push_back(entry.path);
      continue;
    }
    const Split split = lists.empty() ? entry.split.value_or(Split::train) : listed->second;
    std::optional<Source>& source = sources[split];
    if (!source)
      source = Source{split == Split::train ? folder.string()
                                            : fs::path(entry.path).parent_path().string()};
    source->add(entry.path, "");
  }
  for (Source* first = sources.first(); const auto& [reason, files] : left_out) {
    if (first == nullptr) fail("{} is {}, and no image is left; correct that", files[0], reason);
    first->warnings.push_back(
        fmt::format("{} is {}; it is left out{}", files[0], reason,
                    files.size() > 1 ? fmt::format(", with {} like it", files.size() - 1) : ""));
    for (const std::string& file : files) first->skipped.push_back({file, "it is " + reason});
  }
  return sources;
}

}  // namespace

bool is_mask_word(std::string_view word) {
  return (!word.starts_with("un") &&
          std::ranges::any_of(std::array{"mask", "label", "annot", "segment", "truth", "trimap"},
                              [&](const char* part) { return contains(word, part); })) ||
         is_one_of(word, {"seg", "segs", "gt", "gts", "gtfine", "ground", "ann", "lbl", "manual",
                          "target", "targets"});
}

Sources find_masks(const Listing& listing, const Search& search) {
  NameList files;
  const auto add_files = [&](const Listing& inner) {
    for (const std::string& name : inner.files)
      if (has_image_name(name)) files.push_back((inner.folder / name).string());
    return true;
  };
  walk_folders(listing.folder, search, add_files, true);
  const bool is_asked = targets_are_masks(search.options.objective);
  const std::optional<MaskExample> example = masks_among(files, search);
  const auto has_mask_word = [&](const std::string& file) {
    return std::ranges::any_of(words_of(file.substr(listing.folder.string().size())), is_mask_word);
  };
  if (!example && std::ranges::none_of(files, has_mask_word)) return {};
  std::vector<Entry> entries = entries_of(files, listing.folder);
  const bool is_sure = example || are_named_as_masks(entries);
  if (!is_sure && !is_asked) return {};

  const Pairing pairing(std::move(entries), example);
  if (pairing.masks_of.empty() && is_sure && search.wants_labels)
    fail(
        "{} holds images and masks, such as {}, but their names do not pair them; give each image "
        "one mask of its own name in a folder 'masks', or list the pairs in an image,mask table. A "
        "mask for each instance is not supported",
        listing.folder.string(),
        example ? example->mask : *std::ranges::find_if(files, has_mask_word));
  if (pairing.masks_of.empty()) return {};

  // Tables may still give the splits and the groups, or name the masks themselves.
  DatasetOptions options = search.options;
  options.objective = objective_of_masks();
  Sources sources = with_tables(listing, {images_of(pairing, listing.folder), true},
                                {options, search.wants_labels, search.wants_all_rows}, false);
  if (!search.wants_labels || sources.has_masks()) return sources;
  std::unordered_map<std::string, std::string> mask_by_file;
  for (const auto& [image, masks] : pairing.masks_of)
    mask_by_file[normal_path(image->path)] = only_mask(*image, masks).path;
  for (std::optional<Source>& source : sources.splits) {
    if (!source) continue;
    Source& split = *source;
    for (const std::string& file : split.listed)
      if (const auto mask = mask_by_file.find(normal_path(file)); mask != mask_by_file.end())
        split.mask_by_file.insert(*mask);
    if (split.layout.empty()) split.layout = "images beside their masks";
  }
  return sources;
}

}  // namespace convlet
