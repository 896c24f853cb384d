// Reads the inputs of a prediction, one block at a time.
#include "app/datasets/load/inputs.h"

#include <algorithm>
#include <utility>

#include "app/datasets/load/collector.h"
#include "app/datasets/spec_file.h"
#include "app/formats/data_file.h"
#include "app/formats/image_file.h"
#include "data/image_view.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

class InputReader {
 public:
  InputReader(const DatasetOptions& options, const std::function<void(NamedImages&)>& visit)
      : collector_(counting_all_blocks(options)), visit_(visit) {
    collector_.keeps_precision = true;
    if (!collector_.spec.pixels) collector_.spec.pixels.emplace();
    // A block may be of floats.
    const std::size_t image_bytes = sizeof(float) * image_type(options.shape.value()).size();
    block_size_ = std::clamp<std::size_t>(
        std::min<std::size_t>(collector_.options().max_memory.value(), 256 << 20) / image_bytes, 1,
        4096);
    // Whole images may be of any size, and a block of them may need a scratch file.
    if (collector_.keeps_whole_images()) block_size_ = 16;
  }

  void expect_files(std::size_t more) { expected_ += more; }

  /// Consecutive files are decoded together, in parallel.
  void add_file(const std::string& path) {
    files_.push_back(path);
    if (files_.size() == block_size_) decode_files();
  }

  void add(Sources sources, std::optional<Split> split, const std::string& input) {
    std::ranges::move(sources.archives, std::back_inserter(archives_));
    const auto is_there = [&](Split one) { return sources[one].has_value(); };
    if (split != Split::all)
      return add_split(sources, split.value_or(*std::ranges::find_if(splits_to_judge_on, is_there)),
                       input);
    for (const Split one : all_splits)
      if (is_there(one)) add_split(sources, one, input);
  }

  void add_split(Sources& sources, Split split, const std::string& input) {
    for (const std::optional<Source>& any : sources.splits)
      if (any)
        for (const auto& file : any->data_files) data_files_.push_back(file.string());
    if (!sources[split]) fail("{} has no {} split; choose another", input, name_of(split));
    Source& source = sources[split].value();
    for (const std::string& warning : source.warnings) collector_.warn(warning);
    expect_files(source.listed.size());
    for (const std::string& file : source.listed) add_file(file);
    if (!source.read) return;
    decode_files();
    collector_.collect(source);
    const Labels& ids = collector_.details.ids;
    const Images all = collector_.take();
    const Pictures whole = collector_.take_whole();
    const std::size_t count = all.count();
    for (std::size_t first = 0; first < count; first += block_size_) {
      stop_if_asked(collector_.options().should_stop);
      NamedImages block{Images(all.shape(), SIZE_MAX, all.dtype()), {}};
      block.images.reserve(std::min(block_size_, count - first));
      block.whole = whole.empty_like();
      for (std::size_t i = first; i < std::min(first + block_size_, count); ++i) {
        block.images.append(all[i]);
        if (whole.count() > 0) block.whole.append(whole[static_cast<int>(i)]);
        block.names.push_back(fmt::format("{}[{}]", input, i));
        if (!ids.of_image.empty()) block.ids.push_back(ids.name_of(i));
      }
      hand_over(block);
    }
  }

  /// `first` is the number of its first image among all those in memory.
  void add(const ImageView& view, std::size_t first) {
    check_view(view);
    decode_files();
    const ImageShape wanted = collector_.options().shape.value();
    ImageShape kept = view.shape;
    if (kept.channels == 4 && can_convert(wanted.channels, 3)) kept.channels = 3;
    collector_.check_channels(fmt::format("images[{}]", first), kept.channels);
    const std::optional<PixelScale> scale = rescaling_of(
        view, collector_.spec.pixels.value_or(PixelSpec{}), fmt::format("images[{}]", first));
    const std::size_t step = std::min<std::size_t>(block_size_, 256);
    for (std::size_t start = 0; start < view.count; start += step) {
      NamedImages block;
      if (view.type != PixelType::uint8) collector_.hold_floats();
      for (std::size_t i = start; i < std::min(start + step, view.count); ++i) {
        Picture picture = picture_of(view, i);
        if (scale) picture = scale->rescaled(picture);
        if (kept != view.shape) remove_opacity(picture);
        collector_.add_from_memory(std::move(picture));
        block.names.push_back(fmt::format("images[{}]", first + i));
      }
      block.images = collector_.take();
      block.whole = collector_.take_whole();
      hand_over(block);
    }
  }

  void decode_files() {
    if (files_.empty()) return;
    stop_if_asked(collector_.options().should_stop);
    const std::size_t count = files_.size();
    Source source{"the input", "", std::exchange(files_, {})};
    try {
      collector_.collect(source);
    } catch (const Error&) {
      if (!source.files.empty()) throw;  // otherwise all were skipped, which is not an error yet
    }
    done_ += count;
    collector_.skipped.clear();
    if (source.files.empty()) return;
    NamedImages block{collector_.take(), std::move(source.files)};
    block.whole = collector_.take_whole();
    for (const std::string& name : block.names) add_path_on_disk(name, block.files);
    hand_over(block);
  }

  void finish() {
    decode_files();
    collector_.warn_of_drawings();
    if (!any_) fail("the input has no image that can be read; repair or replace them");
  }

 private:
  DatasetOptions counting_all_blocks(DatasetOptions options) {
    if (options.on_progress)
      options.on_progress = [this, report = options.on_progress](const LoadProgress& progress) {
        report(progress.in_bytes ? progress
                                 : LoadProgress{progress.task, done_ + progress.done,
                                                std::max(expected_, done_ + progress.total)});
      };
    return options;
  }

  void hand_over(NamedImages& block) {
    any_ = true;
    block.was_resized = collector_.has_resized();
    for (const std::string& file : std::exchange(data_files_, {}))
      add_path_on_disk(file, block.files);
    visit_(block);
  }

  Collector collector_;
  const std::function<void(NamedImages&)>& visit_;
  std::size_t block_size_;
  std::vector<std::string> files_;
  std::vector<std::string> data_files_;  // reported with the next block
  std::vector<std::shared_ptr<const void>> archives_;
  std::size_t expected_ = 0;
  std::size_t done_ = 0;
  bool any_ = false;
};

bool is_plain_image(const std::string& input) {
  const std::filesystem::path path(input);
  return has_image_name(path) && !is_data_folder(path) &&
         std::ranges::none_of(path, has_archive_name);
}

}  // namespace

void for_each_input_block(const Inputs& inputs, const DatasetOptions& options,
                          std::optional<Split> split,
                          const std::function<void(NamedImages&)>& visit) {
  const Wanted wanted =
      split.value_or(Split::all) == Split::all ? Wanted::all_rows : Wanted::splits;
  InputReader reader(options, visit);
  reader.expect_files(std::ranges::count_if(inputs.paths, is_plain_image));
  for (const std::string& input : inputs.paths) {
    if (is_plain_image(input)) {
      reader.add_file(input);
    } else if (is_spec_file(input)) {
      const DataSpec saved = DataSpec::load(input);
      reader.add(find_sources(saved.source, following(saved, options), wanted), split,
                 saved.source);
    } else {
      reader.add(find_sources(input, options, wanted), split, input);
    }
  }
  for (std::size_t first = 0; const ImageView& view : inputs.images)
    reader.add(view, std::exchange(first, first + view.count));
  for (const std::shared_ptr<const Frame>& table : inputs.tables)
    reader.add(find_sources(table, options, wanted), split, table->name);
  reader.finish();
}

NamedImages read_inputs(const Inputs& inputs, const DatasetOptions& options,
                        std::optional<Split> split) {
  NamedImages all;
  for_each_input_block(inputs, options, split, [&](NamedImages& block) {
    if (all.names.empty())
      all.images = Images(block.images.shape(), *Collector(options).options().max_memory,
                          block.images.dtype());
    if (block.images.dtype() != all.images.dtype())
      fail("{} and {} differ in depth; give them one at a time", all.names[0], block.names[0]);
    block.images.in_blocks([&](std::size_t /*offset*/, auto pixels) { all.images.append(pixels); });
    if (all.names.empty()) all.whole = block.whole.empty_like();
    for (int i = 0; i < block.whole.count(); ++i) all.whole.append(block.whole[i]);
    std::ranges::move(block.names, std::back_inserter(all.names));
    std::ranges::move(block.files, std::back_inserter(all.files));
  });
  return all;
}

}  // namespace convlet
