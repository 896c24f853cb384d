// Pictures of a model's filters, and of its activations for an image.
#include <algorithm>
#include <cmath>

#include "app/diagnose/inspect.h"
#include "app/samples/picture.h"
#include "model/batches.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr int most_columns = 16, most_rows = 64;
constexpr int cell_side = 56;

/// Draws some channels of one sample as a square, enlarged without smoothing. `shade` maps a value
/// to 0..1.
Picture cell_of(std::span<const float> values, const TensorType& type, int sample,
                int first_channel, int channels, const auto& shade) {
  Picture picture{{channels, cell_side, cell_side}, {}};
  for (int y = 0; y < cell_side; ++y)
    for (int x = 0; x < cell_side; ++x)
      for (int c = first_channel; c < first_channel + channels; ++c)
        picture.pixels.push_back(std::lround(
            255 *
            shade(values[type.index(sample, y * type.h / cell_side, x * type.w / cell_side, c)])));
  return picture;
}

const Weight& filters_of(const ModelState& model, const std::string& layer) {
  for (const Weight& weight : model.shape_graph.weights)
    if (weight.type.layout != Layout::vector && (layer.empty() || weight.name == layer + ".weight"))
      return weight;
  fail("{} has no conv or dense layer named '{}'; `convlet explain` lists the names", model.name,
       printable(layer));
}

}  // namespace

void save_filters(const ModelState& model, const std::filesystem::path& path,
                  const std::string& layer) {
  const Weight& weight = filters_of(model, layer);
  TensorType type = weight.type;
  std::vector<float> values(model.values.of(weight).begin(), model.values.of(weight).end());
  if (const TensorType image = model.architecture.image; type.layout == Layout::matrix) {
    if (type.c != image.size())
      fail(
          "{} is a dense layer that does not see the image, so it has no picture; name a conv "
          "layer",
          weight.name);
    type = {type.n, image.h, image.w, image.c};
    to_channels_last(type, model.values.of(weight).data(), values.data());
  }

  // A filter with 1 or 3 input channels is one cell. Any other is a row, with a cell per channel.
  const bool is_cell = type.c == 1 || type.c == 3;
  std::vector<std::vector<Picture>> rows;
  for (int filter = 0; filter < std::min(type.n, is_cell ? most_rows * most_columns : most_rows);
       ++filter) {
    float largest = 1e-30F;
    for (int i = 0; i < type.sample_size(); ++i)
      largest = std::max(largest, std::abs(values[filter * type.sample_size() + i]));
    if (!is_cell || filter % most_columns == 0) rows.emplace_back();
    for (int c = 0; c < (is_cell ? 1 : std::min(type.c, most_columns)); ++c)
      rows.back().push_back(cell_of(values, type, filter, c, is_cell ? type.c : 1,
                                    [=](float value) { return (1 + value / largest) / 2; }));
  }
  replace_file(path, encode_png(contact_sheet(rows)));
}

std::vector<std::string> save_activations(const ModelState& model,
                                          const std::filesystem::path& path, const Tensor& image) {
  const ImageView view = model.view_of(image);
  model.check_images(view);
  if (view.count != 1) fail("activations are drawn for one image, not {}", view.count);
  Architecture sized = model.architecture;
  sized.image = image_type(view.shape);
  Graph graph = build_network(sized, Mode::evaluate, 1, DType::f32).graph;
  // A value that is stored outside the arena is never fused away or overwritten.
  std::vector<std::pair<std::string, Value>> shown;
  int size = 0;
  for (const Node& node : graph.nodes)
    if (const Value& y = node.outputs[0]; y.type.h * y.type.w > 1 && shown.size() < most_rows &&
                                          y.type.size() < max_tensor_elements - size) {
      graph.place(y, {Region::results, std::exchange(size, size + y.type.size())});
      shown.emplace_back(shown.empty() ? "input"
                                       : fmt::format("{} {} {}", node.layer, name_of(node.op),
                                                     to_string(y.type.dimensions())),
                         y);
    }
  if (shown.size() < 2)
    fail(
        "{} flattens the image at once, so no step's result is a picture; show its filters instead",
        model.name);

  OpenDevice open = open_device({.name = "cpu"});
  Engine engine = Engine::start({.batch_size = 1,
                                 .graphs =
                                     [&](int /*size*/) {
                                       return Graphs{{{PlanKey::inference}, graph}};
                                     }},
                                open);
  model.load_into(engine.memory);
  Feed::of(view).write(engine.memory, 0, 1);
  engine.run({PlanKey::inference});

  std::vector<std::string> titles;
  std::vector<std::vector<Picture>> rows;
  for (const auto& [title, value] : shown) {
    std::vector<float> values(value.type.size());
    engine.memory.read(graph.location(value).region, values, graph.location(value).offset);
    const float low = std::ranges::min(values), span = std::ranges::max(values) - low;
    if (!std::isfinite(span))
      fail("the result of {} is not finite; the model's weights are too large", title);
    titles.push_back(title);
    rows.emplace_back();
    for (int c = 0; c < std::min(value.type.c, most_columns); ++c)
      rows.back().push_back(cell_of(values, value.type, 0, c, 1,
                                    [=](float x) { return span > 0 ? (x - low) / span : 0; }));
  }
  replace_file(path, encode_png(contact_sheet(rows)));
  return titles;
}

}  // namespace convlet
