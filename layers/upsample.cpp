#include "layers/catalog.h"

namespace convlet {

// y = x enlarged by whole factors, as by PyTorch's interpolate
Value upsample(Layer& layer, const Value& x) {
  const Arguments& arguments = layer.arguments;
  layer.require_image(x);
  const auto [lines, columns] = arguments.pair("factor");
  const op::Upsample op{lines, columns, arguments.is("mode", "bilinear"),
                        arguments.flag("align_corners")};
  if (!op.bilinear && !arguments.is("mode", "nearest"))
    arguments.fail("mode", "mode must be nearest or bilinear");
  if (op.align_corners && !op.bilinear)
    arguments.fail("align_corners", "align_corners=true needs mode=bilinear");
  return layer.emit(op, {x});
}

// dx = Σ dy · the share that this pixel of x has in each pixel of y
void backward(const op::Upsample& op, Backward& g, const Value& dy) {
  const auto [x] = g.inputs<1>();
  g.accumulate(x, op::UpsampleGrad{op}, {dy});
}

}  // namespace convlet
