#include "app/report/class_gallery.h"

#include <fmt/core.h>

#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/tasks/inference.h"
#include "app/tasks/output.h"

namespace convlet {

ClassGallery::ClassGallery(const ModelState& model, const Sampling& sampling, bool tells_unknown)
    : model_(model),
      sampling_(sampling),
      measure_(model.task().inference.measures(1)[0]),
      tells_unknown_(tells_unknown),
      shelf_size_(std::clamp<std::size_t>(2000 / model.targets.names.size(), 1, 200)) {}

void ClassGallery::add(const Prediction& prediction, const Images& images, std::size_t index) {
  Shelf& shelf = shelves_[prediction.unknown ? unknown : prediction.class_index];
  ++images_, ++shelf.images;
  const Task& task = model_.task();
  const bool has_confidence = task.format.names_are_classes;
  const bool unsure = has_confidence && prediction.confidence < 0.9;
  unsure_ += unsure ? 1 : 0;
  const double key = uncertainty(prediction, prediction.unknown ? Measure::distance : measure_);
  if (shelf.cells.size() == shelf_size_) {
    if (key <= shelf.cells.rbegin()->first) return;
    shelf.cells.erase(std::prev(shelf.cells.end()));
  }
  shelf.cells.emplace(
      key, fmt::format("<li>{}<span class='{}'><b>{}</b> {}</span>{}</li>\n",
                       html::image(images, index, prediction.input), unsure ? "wrong" : "right",
                       has_confidence ? html::percent(prediction.confidence, 0) : "",
                       html::escape(task.report.prediction_text(model_.targets.names, prediction)),
                       html::file_name(prediction.input)));
}

std::string ClassGallery::page() const {
  using namespace html;
  std::string tiles = tile(model_.is_table() ? "Rows" : "Images", std::to_string(images_));
  if (model_.task().format.names_are_classes)
    tiles += tile("Less than 90% sure", std::to_string(unsure_));
  if (tells_unknown_)
    tiles += tile("None of these",
                  std::to_string(shelves_.contains(unknown) ? shelves_.at(unknown).images : 0));
  std::string figures;
  for (const auto& [c, shelf] : shelves_) {
    std::string cells;
    for (const auto& [key, cell] : shelf.cells) cells += cell;
    const char* order = c == unknown ? "least like the training images" : "least sure";
    figures += figure(
        fmt::format("{} · {}", c == unknown ? "None of these" : escape(model_.targets.names[c]),
                    shelf.images),
        fmt::format("<ol class='gallery'>{}</ol>", cells),
        shelf.cells.size() < shelf.images
            ? fmt::format("The {} that are {}.", shelf.cells.size(), order)
            : fmt::format("The {} come first.", order),
        "whole");
  }
  return document(model_.name,
                  fmt::format("<header><h1>What does {} see?</h1><p>{} {} · {}</p></header>\n<ul "
                              "class='tiles'>{}</ul>\n<main>\n{}</main>\n",
                              escape(model_.name), images_, model_.is_table() ? "rows" : "images",
                              method_name(sampling_), tiles, figures));
}

}  // namespace convlet
