#include "app/analysis/split_inputs.h"

#include "app/tasks/output.h"

namespace convlet {
namespace {

void visit_in_blocks(const Dataset::Impl& data, const SplitSamples& chosen, bool with_answers,
                     const std::function<void(NamedImages&)>& visit) {
  const Images& images = chosen.samples.from->images;
  const int block_size =
      static_cast<int>(std::clamp<std::size_t>((4 << 20) / images.image_bytes(), 1, 4096));
  for (int first = 0; first < chosen.samples.size(); first += block_size) {
    NamedImages block{Images(images.shape(), SIZE_MAX, images.dtype()), {}};
    block.whole = chosen.samples.from->whole.empty_like();
    if (first == 0) block.files = data.files;
    block.was_resized = data.was_resized;
    for (int i = first; i < std::min(first + block_size, chosen.samples.size()); ++i) {
      Prediction described;
      chosen.describe(i, described);
      block.images.append(images[chosen.samples.indices[i]]);
      if (data.keeps_whole_images())
        block.whole.append(chosen.samples.from->whole[chosen.samples.indices[i]]);
      block.names.push_back(described.input);
      block.ids.push_back(described.id);
      if (with_answers && described.label) block.labels.push_back(*described.label);
      if (with_answers && described.group) block.groups.push_back(*described.group);
    }
    visit(block);
  }
}

}  // namespace

SplitSamples::SplitSamples(const ModelState& model, const Dataset::Impl& data, Split split,
                           bool is_whole)
    : samples(is_whole ? Selection::all(data[split])
                       : samples_of(split, SampleHistory(model.record, data))),
      model_(model),
      data_(data),
      source_(source_of(samples, split, data)) {
  if (split == Split::validation && samples.from->has_answers())
    answers_ = answers_for(model, data, samples);
}

void SplitSamples::describe(int position, Prediction& prediction) const {
  const int index = samples.indices[position];
  const SampleDetails& details = samples.from->details;
  prediction.input = data_.sample_name(source_, index);
  prediction.id = details.ids.name_of(index);
  if (!details.groups.of_image.empty()) prediction.group = details.groups.name_of(index);
  if (answers_)
    prediction.label = model_.task().report.answer_text(model_.targets.names, *answers_, position);
}

void for_each_block_of_split(const ModelState& model, const Inputs& inputs, DatasetOptions reading,
                             const PredictOptions& options,
                             const std::function<void(NamedImages&)>& visit) {
  reading.need_labels = reading.warn_if_unlabelled = false;
  reading.target = options.target;
  reading.group = options.group;
  reading.group_pattern = options.group_pattern;
  const auto visit_data = [&](const Dataset& data) {
    model.check_shape(data.impl());
    const Split named = options.split.value_or(split_to_judge_on(data.impl()));
    const bool is_whole_split = !options.split || named == Split::all;
    for (const Split split : all_splits)
      if (named == Split::all ? data.size(split) > 0 : split == named)
        visit_in_blocks(data.impl(), SplitSamples(model, data.impl(), split, is_whole_split),
                        options.split == Split::validation, visit);
  };
  for (const std::string& path : inputs.paths) visit_data(Dataset::open(path, reading));
  if (!inputs.images.empty())
    for_each_input_block({{}, inputs.images}, reading, options.split, visit);
  for (const std::shared_ptr<const Frame>& table : inputs.tables)
    visit_data(Dataset::from_memory({.train = {.table = table}}, reading));
  for (const Dataset& data : inputs.data) visit_data(data.read_as(reading));
}

}  // namespace convlet
