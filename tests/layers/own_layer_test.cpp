#include <gmock/gmock.h>

#include <algorithm>

#include "convlet/core.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

/// y = x², whose gradient is said to be dx = factor · x · dy. Only 2 is right.
Value square(Layer& layer, const Value& x) {
  const double factor = layer.arguments.number("factor");
  return layer.with_gradient(layer.emit(op::Multiply{}, {x, x}), {x},
                             [=](Backward& g, const Value& dy) {
                               const Value product = g.graph().emit(op::Multiply{}, {x, dy});
                               g.accumulate(x, op::Add{factor, 0}, {product, product});
                             });
}

/// y = f(x), with no gradient for x.
LayerKind blocked(const std::string& name, const std::function<Value(Layer&, const Value&)>& f) {
  return {name, [=](Layer& layer, const Value& x) {
            return layer.with_gradient(f(layer, x), {x}, [=](Backward& g, const Value& dy) {
              g.accumulate(x, op::Add{0, 0}, {dy, dy});
            });
          }};
}

core::Model with_layer(const std::string& text, const LayerKind& layer) {
  return {"conv(3,3) " + text + " flatten dense", {1, 6, 6}, 3, {.layers = {layer}}};
}

bool has_right_gradients(const core::Model& model) {
  return std::ranges::all_of(model.check_gradients(), &GradientCheck::ok);
}

using OwnLayers = InFolder;

TEST_F(OwnLayers, HaveTheirGradientChecked) {
  const LayerKind kind{"square(factor=2)", square};
  EXPECT_TRUE(has_right_gradients(with_layer("square", kind)));
  EXPECT_TRUE(has_right_gradients(with_layer("relu square maxpool(2) square", kind)));
  EXPECT_TRUE(has_right_gradients(with_layer("residual(square)", kind)));
  EXPECT_FALSE(has_right_gradients(with_layer("square(3)", kind)));
}

TEST_F(OwnLayers, NeedNoRuleIfTheGradientsOfTheirOpsWillDo) {
  const LayerKind gated{"gated", [](Layer& layer, const Value& x) {
                          const Value slope =
                              layer.parameter("slope", TensorType::vector(x.type.c), {1});
                          const Value gate = layer.emit(op::Activate{Activation::sigmoid},
                                                        {layer.emit(op::Scale{}, {x, slope})});
                          return layer.emit(op::Multiply{}, {x, gate});
                        }};
  const core::Model model = with_layer("gated", gated);
  EXPECT_TRUE(model.weights().contains("1.slope"));
  EXPECT_TRUE(has_right_gradients(model));
}

// A relu before a max-pool is moved behind it, and an identity emits no op.
TEST_F(OwnLayers, KeepTheirRuleThroughRewrites) {
  const auto identity = [](Layer& /*layer*/, const Value& x) { return x; };
  const auto relu = [](Layer& layer, const Value& x) { return layer.emit(op::Activate{}, {x}); };
  for (const LayerKind& kind : {blocked("own", identity), blocked("own", relu)}) {
    const std::vector<GradientCheck> checks = with_layer("own maxpool(2)", kind).check_gradients();
    EXPECT_EQ(checks.front().derived, 0);
    EXPECT_NE(checks.front().measured, 0);
    EXPECT_TRUE(checks.back().ok);
  }
}

TEST_F(OwnLayers, LeaveTheGradientOfTheValueThatTheyWrap) {
  const LayerKind kind{"own", [](Layer& layer, const Value& x) {
                         const Value y = layer.emit(op::Activate{Activation::tanh}, {x});
                         const Value stopped = layer.with_gradient(
                             y, {}, [](Backward& /*g*/, const Value& /*dy*/) {});
                         return layer.emit(op::Add{1, 0}, {y, stopped});
                       }};
  EXPECT_TRUE(has_right_gradients(with_layer("own", kind)));
}

TEST_F(OwnLayers, AreNeededToOpenTheirModel) {
  const LayerKind kind{"square(factor=2)", square};
  with_layer("square", kind).save("own.safetensors");
  EXPECT_THAT(core::Model::load("own.safetensors", {kind}).text(), mentions("square(2)"));
  EXPECT_THAT(failure_of([] { core::Model::load("own.safetensors"); }),
              fails_with(ErrorKind::input, "own.safetensors", "square", "load(path, layers)"));
}

TEST_F(OwnLayers, CannotReplaceABuiltInOne) {
  EXPECT_THAT(failure_of([] {
                with_layer("relu", {"relu(factor=2)", square});
              }),
              fails_with(ErrorKind::input, "relu", "built in"));
}

TEST_F(OwnLayers, GetAnErrorForOperandsThatDoNotSuit) {
  using Build = std::function<Value(Layer&, const Value&)>;
  const std::vector<Build> mistakes{
      [](Layer& layer, const Value& x) { return layer.emit(op::Multiply{}, {x}); },
      [](Layer& layer, const Value& x) { return layer.emit(op::Activate{}, {}), x; },
      [](Layer& layer, const Value& x) {
        return layer.emit(op::Slice{2, 2}, {x});
      },
      [](Layer& layer, const Value& x) {
        return layer.emit(op::Scale{}, {x, layer.parameter("w", TensorType::vector(2), {})});
      },
      [](Layer& layer, const Value& x) {
        return layer.emit(op::Conv{}, {x, layer.parameter("w", {4, 3, 3, 3}, {})});
      },
      [](Layer& layer, const Value& x) {
        return layer.emit(op::Multiply{}, {x, Value{.type = x.type}});
      },
      [](Layer& layer, const Value& x) {
        return layer.arguments.number("absent") > 0 ? x : Value{};
      },
      [](Layer& /*layer*/, const Value& /*x*/) { return Value{}; },
      [](Layer& layer, const Value& x) {
        return layer.emit(op::Multiply{}, {x, layer.parameter("w", TensorType::vector(3), {})});
      },
      [](Layer& layer, const Value& x) {
        return layer.emit(op::Multiply{}, {x, layer.parameter("w", {1, 1, 1, 3}, {})});
      },
      [](Layer& layer, const Value& x) {
        return layer.emit(op::Multiply{}, {x, layer.parameter("w", x.type, {})});
      },
      [](Layer& layer, const Value& x) {
        return layer.emit(op::Transpose{1, {x.type.n, 9, 9, 9}}, {x});
      },
      [](Layer& layer, const Value& x) { return layer.emit(op::Softmax{}, {x}); },
      [](Layer& layer, const Value& x) {
        return layer.with_gradient(x, {x}, [](Backward& /*g*/, const Value& /*dy*/) {});
      },
      [](Layer& layer, const Value& x) {
        return layer.with_gradient(
            x, {x}, [=](Backward& g, const Value& dy) { g.accumulate(x, op::SumRows{}, {dy}); });
      }};
  for (const Build& mistake : mistakes)
    EXPECT_THAT(failure_of([&] {
                  with_layer("own(name=mine)", {"own", mistake}).graph(Mode::train, 2);
                }),
                fails_with(ErrorKind::input, "mine"))
        << &mistake - mistakes.data();
}

}  // namespace
}  // namespace convlet::test
