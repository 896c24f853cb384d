#pragma once

#include <string>
#include <unordered_map>

#include "app/datasets/load/mask_survey.h"
#include "app/samples/dataset_impl.h"

namespace convlet {

/// If the data has masks, sets the objective, and fails if another was asked for. For that
/// objective, drops any labels of whole images.
void choose_between_masks_and_labels(Sources& sources, DatasetOptions& options);

/// Gives the images of a data set their masks. It does nothing for other tasks.
class MaskReader {
 public:
  /// Surveys the mask files before the images are read. An image whose mask is missing, bad or of
  /// another size then counts as a bad file.
  MaskReader(Sources& sources, Collector& collector);
  /// After the images are read. Sets the classes, the masks and the classes' shares.
  void add_masks(Dataset::Impl& data);

 private:
  void survey_files(Source& source, MaskSurvey& alpha_survey);
  void for_each_mask(const Source& source, const LabelledImages& split,
                     const std::function<void(const Mask&)>& visit) const;
  void choose_classes(Dataset::Impl& data);

  Sources& sources_;
  Collector& collector_;
  std::optional<MaskSpec> known_;  // the model's or the spec's, unless the classes are new
  MaskSurvey survey_;
  bool reads_alpha_ = false;
};

/// "3x360x480", or "3x200x300 to 3x500x375" for the images with the fewest and the most pixels.
std::string describe_sizes(const Dataset::Impl& data);

}  // namespace convlet
