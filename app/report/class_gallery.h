#pragma once

#include <map>
#include <string>
#include <vector>

#include "app/model/model_state.h"
#include "convlet/predict.h"

namespace convlet {

/// The report on images without labels: for each class, those that the model is least sure of.
class ClassGallery {
 public:
  ClassGallery(const ModelState& model, const Sampling& sampling, bool tells_unknown);

  void add(const Prediction& prediction, const Images& images, std::size_t index);
  std::string page() const;

 private:
  struct Shelf {
    std::size_t images = 0;
    std::multimap<double, std::string, std::greater<>> cells;  // the most uncertain first
  };
  static constexpr int unknown = -1;

  const ModelState& model_;
  Sampling sampling_;
  Measure measure_;
  bool tells_unknown_;
  std::size_t shelf_size_;
  std::map<int, Shelf> shelves_;  // by class
  std::size_t images_ = 0;
  std::size_t unsure_ = 0;
};

}  // namespace convlet
