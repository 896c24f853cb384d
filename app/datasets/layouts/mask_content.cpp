// Tells by their pixels whether files of like names are images and masks, or images of two classes.
#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "app/datasets/layouts/readers.h"
#include "app/datasets/load/targets.h"
#include "app/formats/image_file.h"
#include "data/pixel_types.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// The files of each key, for a fixed pseudo-random sample of the keys.
struct PairedFiles {
  static constexpr std::size_t max_keys = 256;
  static constexpr std::size_t max_files = 4;
  std::map<std::size_t, std::vector<std::string>> by_hash;

  void add(const std::string& file) {
    std::vector<std::string>& files = by_hash[std::hash<std::string>{}(pairing_key(file))];
    if (files.size() < max_files) files.push_back(file);
    if (by_hash.size() > max_keys) by_hash.erase(std::prev(by_hash.end()));
  }
};

/// An image's values on a fixed grid, without interpolation, which would add values to a mask.
struct ValueGrid {
  static constexpr int side = 64;
  std::string file;
  std::vector<double> values;
  int distinct = 0;  // how many values cover 99% of the grid; the rest may be JPEG noise

  ValueGrid(const std::string& path, const Search& search) : file(path) {
    const Picture picture =
        decode_image(path, {.destined = ImageShape{0, 512, 512},
                            .room = search.options.memory_limit.value_or(obtainable_memory()) / 2})
            .picture;
    const ImageShape shape = picture.shape;
    std::map<double, int> counts;
    with_values(picture.dtype, picture.pixels, [&](const auto& all) {
      for (int i = 0; i < side * side; ++i) {
        const std::size_t at = image_type(shape).index(0, i / side * shape.height / side,
                                                       i % side * shape.width / side, 0);
        double value = 0;  // unequal weights keep red, green and blue apart
        for (int c = 0; c < shape.channels; ++c) value += std::sqrt(c + 1) * all[at + c];
        values.push_back(value);
        ++counts[value];
      }
    });
    std::vector<int> sizes;
    sizes.reserve(counts.size());
    for (const auto& [value, count] : counts) sizes.push_back(count);
    std::ranges::sort(sizes, std::greater());
    for (int covered = 0; covered < 0.99 * side * side;) covered += sizes[distinct++];
  }

  double gradient(int i) const {
    return std::abs(values[i + 1] - values[i]) + std::abs(values[i + side] - values[i]);
  }

  /// The cosine similarity of the two images' gradients, which is high if their edges coincide.
  double edge_match(const ValueGrid& other) const {
    double product = 0, own = 0, others = 0;
    for (int i = 0; i < side * (side - 1); ++i) {
      product += gradient(i) * other.gradient(i);
      own += gradient(i) * gradient(i);
      others += other.gradient(i) * other.gradient(i);
    }
    return product > 0 ? product / std::sqrt(own * others) : 0;
  }
};

std::ptrdiff_t mask_words_in(const std::string& path) {
  return std::ranges::count_if(words_of(path), is_mask_word);
}

struct MaskPair {
  ValueGrid image;
  ValueGrid mask;

  bool is_named_as_mask() const { return mask_words_in(mask.file) > mask_words_in(image.file); }
};

/// If one of the files has few distinct values, and another has many more.
std::optional<MaskPair> as_mask_pair(const std::vector<std::string>& files, const Search& search) {
  std::vector<ValueGrid> grids;
  for (const std::string& file : files) {
    stop_if_asked(search.options.should_stop);
    try {
      grids.emplace_back(file, search);
    } catch (const Error&) {
      // Reading the data reports a bad file.
    }
  }
  if (grids.empty()) return std::nullopt;
  constexpr int max_classes = 32;
  const ValueGrid& mask = *std::ranges::min_element(grids, {}, [](const ValueGrid& grid) {
    return std::tuple(grid.distinct > max_classes, -mask_words_in(grid.file), grid.distinct);
  });
  const ValueGrid& image = *std::ranges::max_element(grids, {}, &ValueGrid::distinct);
  if (mask.distinct > max_classes || image.distinct < 4 * mask.distinct) return std::nullopt;
  return MaskPair{image, mask};
}

std::optional<MaskExample> paired_masks_among(const NameList& files, const Search& search) {
  PairedFiles images;
  for (const std::string& file : files) images.add(file);
  constexpr std::size_t max_pairs = 24;
  constexpr std::size_t max_misses = 6;
  const auto is_paired = [](const auto& entry) { return entry.second.size() > 1; };
  // Pascal VOC has masks for a sixth of its images.
  if (10 * std::ranges::count_if(images.by_hash, is_paired) < std::ssize(images.by_hash)) return {};
  std::vector<MaskPair> pairs;
  std::size_t misses = 0;
  for (const auto& [hash, alike] : images.by_hash) {
    if (alike.size() < 2 || pairs.size() == max_pairs || misses == max_misses) continue;
    if (std::optional<MaskPair> pair = as_mask_pair(alike, search))
      pairs.push_back(std::move(*pair));
    else
      ++misses;
  }
  if (pairs.size() <= 2 * misses) return {};

  // They could still be a class of drawings beside a class of photos. A real mask is named as one,
  // or its edges match its own image better than the next image.
  int better = 0, worse = 0;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const double gain = pairs[i].mask.edge_match(pairs[i].image) -
                        pairs[i].mask.edge_match(pairs[(i + 1) % pairs.size()].image);
    better += gain > 0 ? 1 : 0;
    worse += gain < 0 ? 1 : 0;
  }
  if (2 * std::ranges::count_if(pairs, &MaskPair::is_named_as_mask) <= std::ssize(pairs) &&
      better < 8 + 3 * worse)
    return {};
  return MaskExample{pairs[0].image.file, pairs[0].mask.file};
}

/// Finds masks whose names match no image's. Many files must have a word such as "mask" in their
/// paths, and each sampled one must have far fewer distinct values than a file without that word.
std::optional<MaskExample> named_masks_among(const NameList& files, const Search& search) {
  constexpr std::size_t max_files = 500, pairs = 6;
  std::map<std::ptrdiff_t, std::vector<std::string>> by_mask_words;
  for (std::size_t i = 0; const std::string& file : files)
    if (i++ % (files.size() / max_files + 1) == 0)
      by_mask_words[mask_words_in(file)].push_back(file);
  if (by_mask_words.size() < 2) return {};
  const std::vector<std::string>& images = by_mask_words.begin()->second;
  const std::vector<std::string>& masks = by_mask_words.rbegin()->second;
  if (5 * masks.size() < images.size()) return {};
  for (std::size_t i = 0; i < pairs; ++i) {
    const std::optional<MaskPair> pair =
        as_mask_pair({images[i * images.size() / pairs], masks[i * masks.size() / pairs]}, search);
    if (!pair || !pair->is_named_as_mask()) return {};
  }
  return MaskExample{images[0], masks[0]};
}

}  // namespace

std::string pairing_key(const std::string& file) {
  std::string key = lower_case(file.substr(file.find_last_of("/\\") + 1));
  key = key.substr(0, key.rfind('.'));
  // As in case7/image.png and case7/mask.png.
  if (is_one_of(key, {"image", "img", "mask", "label", "seg", "gt"}))
    return fs::path(file).parent_path().filename().string();
  key = key.substr(0, key.find("_mask_"));  // as in 7_mask_2.png
  // Words at the end, as in _gtFine_labelIds.
  for (std::size_t cut = 0; (cut = key.find_last_of("_-. ")) != std::string::npos && cut > 0 &&
                            key[cut + 1] >= 'a' && key[cut + 1] <= 'z';)
    key.resize(cut);
  const std::size_t number = key.find_first_of("0123456789");
  const bool has_prefix =
      number != std::string::npos &&
      (key.starts_with("im") || is_mask_word(key.substr(0, key.find_first_of("0123456789_-. "))));
  return has_prefix ? key.substr(number) : key;
}

std::optional<MaskExample> masks_among(const NameList& files, const Search& search) {
  if (std::optional<MaskExample> example = paired_masks_among(files, search)) return example;
  const std::optional<ObjectiveKind> asked = search.options.objective;
  return !asked || targets_are_masks(asked) ? named_masks_among(files, search) : std::nullopt;
}

}  // namespace convlet
